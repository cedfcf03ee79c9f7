"""A config file of any ML-Agents release, read into today's dialect."""

import copy
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import yaml

from mlrl.core.errors import InputError, suggest
from mlrl.mlagents.config import flat, old_parameters
from mlrl.mlagents.config.resolve import behavior, inherited, resolve
from mlrl.mlagents.config.sections import Data, merged, section
from mlrl.utils.yaml_loading import read

log = logging.getLogger("mlrl")

STEP_COUNTS = ("max_steps", "summary_freq")
"""The keys that releases before 0.14 counted in steps of the whole environment."""


@dataclass
class Config:
    data: Data
    """Today's dialect, with every default written out."""
    flat: bool = False
    """Whether the file was in the dialect of 0.16 and before."""
    per_environment: tuple[str, ...] = ()
    """The behavior keys whose values are to be multiplied by the number of agents."""
    refused: dict[str, str] = field(default_factory=dict)
    """Why each of these behaviors cannot be trained. `data` leaves them out."""
    lesson: int = 0
    """The lesson to start with. Like the two below, it is a flag that today's dialect has no key for."""
    bind: str | None = None
    """The address to listen on."""
    port_flag: bool = False
    """Whether a flag named the port, which then holds even if it is the default, and for the Editor."""
    files: dict[str, str] = field(default_factory=dict, compare=False)
    """The file that was read, under "", and that of each environment parameter that came from another."""
    typed: dict[str, str] = field(default_factory=dict, compare=False)
    """The flag that set each of these keys, whether it is a key of ML-Agents or of mlrl."""

    @property
    def behaviors(self) -> list[Data]:
        """The settings of each listed behavior, and the defaults if there are any."""
        return [*self.data["behaviors"].values(), *filter(None, [self.data["default_settings"]])]

    def behavior(self, name: str) -> Data:
        """The settings that a behavior of this name has, listed or not."""
        return self.data["behaviors"].get(name) or self.data["default_settings"] or behavior({}, name)

    def locate(self, error: InputError) -> None:
        """Make an error name the flag that set its key, or else the file and the key as written there."""
        if error.key in self.typed:
            error.key = self.typed[error.key]
            return
        error.file = next(
            (file for key, file in self.files.items() if error.concerns(key)), self.files.get("")
        )
        if self.flat and error.key and (error.concerns("behaviors") or error.concerns("default_settings")):
            error.key = flat.flat_key(error.key)

    def starts_inside_run(self, behavior: Data) -> bool:
        """Whether `init_path` is a bare name, which means a file of the run to initialize from."""
        path = behavior["init_path"] or ""
        return (
            bool(self.data["checkpoint_settings"]["initialize_from"]) and PureWindowsPath(path).name == path
        )

    def as_yaml(self) -> str:
        """A file that resolves to the same settings."""
        data, defaults = copy.deepcopy(self.data), self.data["default_settings"]
        if defaults and any(inherited(own, defaults, {}) != own for own in data["behaviors"].values()):
            log.warning("the defaults are left out, as today's dialect would add them to every behavior")
            data["default_settings"] = None
        return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def load(
    path: Path | None,
    flags: Mapping[str, object] | None = None,
    *,
    curriculum: Path | None = None,
    sampler: Path | None = None,
    typed: Mapping[str, str] | None = None,
) -> Config:
    """Read a config, or with no path take PPO's defaults. No path that the file names is looked at.

    `flags` has the shape of the file, and wins over it. `typed` names the flag for each of its dotted keys.
    `curriculum` and `sampler` are the separate files of old releases.
    """
    document = read(path) if path else {"default_settings": {}}
    with _blaming(path):
        config = _from_flat(document) if document and flat.is_flat(document) else Config(document)
        parameters = _take_parameters(config.data)
        _forget_how_it_started(config.data)
    config.files, config.typed = {"": str(path)} if path else {}, dict(typed or {})
    for file, reader, upgrade in (
        (curriculum, old_parameters.read_curricula, old_parameters.from_curricula),
        (sampler, read, old_parameters.from_samplers),
    ):
        if file:
            written = reader(file)
            with _blaming(file):
                added = _checked(upgrade(written))
            parameters |= added
            config.files |= {f"environment_parameters.{name}": str(file) for name in added}
    try:
        document = merged(config.data, flags or {}) | {"environment_parameters": parameters}
        config.data = resolve(document, inherit=not config.flat)
        _check_watched_behaviors(config)
    except InputError as error:
        config.locate(error)
        raise
    return config


@contextmanager
def _blaming(path: Path | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.file = path
        raise


def _checked(parameters: Data) -> Data:
    return resolve({"environment_parameters": parameters})["environment_parameters"] or {}


def _from_flat(document: Data) -> Config:
    brains = flat.brains(document)
    refused = {
        name: f"{name} uses the trainer '{brain['trainer']}', which learnt from a live player. Record "
        "demonstrations instead, and train on them with behavioral_cloning or the gail reward signal."
        for name, brain in brains.items()
        if brain.get("trainer") in flat.REFUSED_TRAINERS
    }
    if len(refused) == len(brains):
        raise InputError(next(iter(refused.values())))
    for reason in refused.values():
        log.warning(reason)
    behaviors = {name: flat.upgrade(brain, name) for name, brain in brains.items() if name not in refused}
    data = {"default_settings": behaviors.pop("default", None), "behaviors": behaviors}
    refused.pop("default", None)
    return Config(data, True, STEP_COUNTS if flat.counts_environment_steps(brains) else (), refused)


def _forget_how_it_started(document: Data) -> None:
    """A saved configuration.yaml records the flags of its own run, which are no request to this one.

    It lists every key, down to those of the old flags, which a person has no cause to write.
    """
    start = document.get("checkpoint_settings")
    if isinstance(start, dict) and start.keys() >= {"force", "resume", "load_model", "train_model"}:
        document["checkpoint_settings"] = start | {"force": False, "resume": False, "load_model": False}


def _take_parameters(document: Data) -> Data:
    """Remove the environment parameters, which 0.17 kept under two other headings. Samplers win."""
    return (
        old_parameters.from_curricula(document.pop("curriculum", None))
        | old_parameters.from_samplers(document.pop("parameter_randomization", None))
        | section(document.pop("environment_parameters", None), "environment_parameters")
    )


def _check_watched_behaviors(config: Config) -> None:
    """ML-Agents lets a lesson wait forever on a misspelt behavior."""
    listed = config.data["behaviors"]
    gates = {
        f"environment_parameters.{name}.curriculum.{index}.completion_criteria": lesson["completion_criteria"]
        for name, parameter in (config.data["environment_parameters"] or {}).items()
        for index, lesson in enumerate(parameter["curriculum"][:-1])
    }
    if listed:
        for name in sorted({gate["behavior"] for gate in gates.values()} - set(listed)):
            log.warning(f"lessons wait on '{name}', which is not listed. {suggest(name, listed)}")
    for key, gate in gates.items():
        if gate["measure"] == "Elo" and not config.behavior(gate["behavior"])["self_play"]:
            raise InputError(
                f"{gate['behavior']} has no Elo rating, since it has no self_play section.",
                key=f"{key}.measure",
            )
