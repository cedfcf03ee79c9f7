"""What a sweep saves about the command that began it, so that a resume need not repeat that command."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from mlrl.config.compose import Request
from mlrl.config.overrides import Override
from mlrl.config.settings import JobSettings
from mlrl.core.errors import InputError
from mlrl.core.settings import as_data, parse
from mlrl.report.configs import comparable_config
from mlrl.report.sweep.rounds import SingleRound
from mlrl.runs.folder import RunFolder
from mlrl.runs.records import Record
from mlrl.search import grammar
from mlrl.search.group import without_group_keys
from mlrl.search.space import described_entries
from mlrl.search.sweep.settings import SweepSettings
from mlrl.utils.files import write_bytes, write_json
from mlrl.utils.reading import read_record
from mlrl.utils.redaction import without_secrets

_COMMAND, _MLAGENTS_COPY = "command.json", "source.mlagents.yaml"
_FOR_ONE_COMMAND = ("run.id", "run.resume", "run.force", "run.scheduler")
_FIXED_ON_RESUME = (
    "space",
    "objective",
    "target",
    "behavior",
    "trial_steps",
    "trial_seeds",
    "envs",
    "storage",
)


class Command(Record):
    """command.json. Unlike run.json, it keeps the game's secrets, so it is never uploaded."""

    overrides: list[str] | None = None
    """Without the `sweep` keys, which config.yaml has. None if mlrl 0.1.0 began the sweep."""
    config_dirs: list[str] = Field(default_factory=list)
    config_name: str | None = None
    discovered: bool = False
    default_space: bool = False
    single_round: SingleRound | None = None

    def write(self, folder: RunFolder, mlagents_config: Path | None) -> None:
        """The ML-Agents config is copied, since its owner may well put the winner's values into it."""
        if mlagents_config:
            write_bytes(folder.path / _MLAGENTS_COPY, mlagents_config.read_bytes())
        write_json(folder.path / _COMMAND, self.model_dump())


@dataclass(frozen=True)
class SavedSweep:
    folder: RunFolder
    config: dict[str, Any]
    command: Command

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        config, path = folder.config(), folder.path / _COMMAND
        if not isinstance(keys := config.get("sweep"), dict) or not isinstance(keys.get("space"), dict):
            raise InputError(f"{folder.config_path} is cut short: it has no `sweep.space`.")
        if path.exists():
            return cls(folder, config, read_record(path, Command))
        sweep = parse(SweepSettings, keys, "sweep")
        return cls(folder, config, Command(single_round=SingleRound(sweep.seed_limit, sweep.finalists)))

    @classmethod
    def find(cls, path: Path) -> Self | None:
        """None for anything but a sweep with settings. Opening the folder reports what is wrong with it."""
        folder = RunFolder(path)
        return cls.read(folder) if folder.kind() == "sweep" and folder.config_path.exists() else None

    @property
    def sweep(self) -> dict[str, Any]:
        """The `sweep` keys, apart from the space. The trials of `start_from` have joined `enqueue`."""
        return {
            key: value for key, value in self.config["sweep"].items() if key not in ("space", "start_from")
        }

    @property
    def space(self) -> dict[str, Any]:
        return described_entries(self.config["sweep"]["space"])

    @property
    def mlagents_config(self) -> Path | None:
        path = self.folder.path / _MLAGENTS_COPY
        return path if path.exists() else None

    def beneath(self, request: Request) -> Request:
        """The first command, with what is typed now on top."""
        command = self.command
        if command.overrides is None:
            return request
        overrides = grammar.drop_overridden([*command.overrides, *request.overrides])
        if request.config_name or (request.config_dir and not request.discovered):
            return replace(request, overrides=overrides)
        folders = tuple(map(Path, command.config_dirs))
        first = folders[0] if folders else None
        return Request(overrides, first, command.config_name, folders[1:], command.discovered)

    def complete_settings(self) -> dict[str, Any]:
        """The user's settings, which stand in for a command that mlrl 0.1.0 did not save."""
        chooses_group = any("." not in key for key in self.space)
        if chooses_group or (self.folder.path / "best.mlagents.yaml").exists():
            problem = f"an earlier mlrl began {self.folder.path}. Repeat its first command, and add this key."
            raise InputError(problem, key="run.resume")
        settings = {key: value for key, value in self.config.items() if key != "sweep"}
        return settings | {"run": without_group_keys(settings["run"])}


def overrides_to_save(overrides: Sequence[str]) -> Iterator[str]:
    """Those that a resume repeats. As in config.yaml, the tracking URI loses its credentials."""
    for word in overrides:
        key = grammar.split(word)[0]
        if key == "tracking.uri" and (uri := Override.parse(word).value):
            yield f"{key}={grammar.format_value(without_secrets(str(uri)))}"
        elif not key.startswith("sweep.") and key not in _FOR_ONE_COMMAND:
            yield word


def only_resumes(overrides: Sequence[str]) -> bool:
    """Whether the overrides leave out the settings of the first command."""
    return all(word.lstrip("+").startswith(("run.", "sweep.", "tracking")) for word in overrides)


def resume_key(config: Mapping[str, Any]) -> dict[str, Any]:
    """The settings are parsed again, so that a key from a later release has its default on both sides."""
    settings = as_data(parse(JobSettings, {key: value for key, value in config.items() if key != "sweep"}))
    sweep = as_data(parse(SweepSettings, config["sweep"], "sweep"))
    fixed = {key: sweep[key] for key in _FIXED_ON_RESUME} | {"space": config["sweep"]["space"]}
    fixed["sampler"] = "grid" if sweep["sampler"] == "grid" else "not grid"
    return {"sweep": fixed, "seed": settings["seed"], **comparable_config(settings)}
