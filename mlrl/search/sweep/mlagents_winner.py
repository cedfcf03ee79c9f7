"""A sweep's winner for ML-Agents users: their own config file, and the `mlrl-learn` command for it."""

import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlrl.config.settings import JobSettings
from mlrl.core.errors import InputError
from mlrl.core.settings import as_data, parse
from mlrl.mlagents.config import Config
from mlrl.mlagents.keys import RUN_KEYS
from mlrl.mlagents.learn import flags
from mlrl.mlagents.learn.configure import configure
from mlrl.mlagents.learn.launch import plan_launches
from mlrl.mlagents.learn.messages import silence
from mlrl.mlagents.rewriting import rewrite
from mlrl.runs.provenance import redact_words
from mlrl.search.grammar import format_value
from mlrl.training.settings import BehaviorSettings
from mlrl.utils.files import write_bytes
from mlrl.utils.shell import command_line
from mlrl.utils.yaml_editing import REMOVED

log = logging.getLogger("mlrl")

_ROUNDS = 5
"""An override can change other settings too, as choosing a network does. The next round corrects them."""
_PLACE_KEYS = ("id", "root", "resume", "force", "game_logs", "workers", "scheduler")
"""The `run` keys that say where a run happens, and not how it trains."""


def write_winner(
    config: Config, best: Mapping[str, Any], searched: Collection[str], path: Path
) -> str | None:
    """Write the user's config with the values of `best`, and return the command that trains exactly those."""
    winner = parse(JobSettings, best)
    write_bytes(path, rewrite(config, winner, searched))
    start = [str(path), "--run-id", f"{path.parent.name}-best"]
    if config.data["env_settings"]["seed"] != winner.seed:
        start += ["--seed", str(winner.seed)]
    with silence():
        commands = [_completed(start, winner)]
        if not commands[0] or "--set" in commands[0]:
            commands.append(_completed([*start, "--auto"], winner))
    words = min(filter(None, commands), key=len, default=None)
    if words is None:
        log.warning(f"{path.name} cannot hold all of the winner's settings. Train best.yaml instead.")
        return None
    if "--set" in words or "--auto" in words:
        log.info(f"The winner has settings that only mlrl has. The command adds them to {path.name}.")
    return command_line("mlrl-learn", *redact_words(words, best))


def _completed(start: list[str], winner: JobSettings) -> list[str] | None:
    """Add flags until `mlrl-learn` would train the winner. None if it cannot."""
    added: dict[str, list[str]] = {}
    with suppress(InputError):
        for _ in range(_ROUNDS):
            words = [*start, *(word for flag in added.values() for word in flag)]
            options = flags.parse(words, "")
            (launch,) = plan_launches(configure(options), options.set, 1)
            if not (missing := _missing(launch.settings, winner, added)):
                return words
            added |= {key: _flag(key, value, winner) for key, value in missing.items()}
    return None


def _missing(settings: JobSettings, winner: JobSettings, tried: Collection[str]) -> dict[str, Any]:
    """The winner's values for the keys that differ. A change that all behaviors need gets the shared key."""
    missing = dict(_differences(_run_wide(settings), _run_wide(winner)))
    unlisted = [""] * (winner.run.unlisted_behaviors == "train")
    changes = {
        name: dict(_differences(as_data(settings.behavior(name)), as_data(winner.behavior(name))))
        for name in [*unlisted, *winner.behaviors]
    }
    for name, own in changes.items():
        for key, value in own.items():
            common = all(key in other and other[key] == value for other in changes.values())
            missing[key if not name or (common and key not in tried) else f"behaviors.{name}.{key}"] = value
    return missing


def _run_wide(settings: JobSettings) -> dict[str, Any]:
    skipped = {*as_data(BehaviorSettings()), "behaviors", "tracking", "tuned"}
    data = {key: value for key, value in as_data(settings).items() if key not in skipped}
    data["run"] = {key: value for key, value in data["run"].items() if key not in _PLACE_KEYS}
    data["eval"]["parameters"] = as_data(settings.evaluation_parameters)
    return data


def _differences(
    old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """A section of another kind is chosen by its name, and a sampler is given whole."""
    for key in {**new, **old}:
        before, after = old.get(key, REMOVED), new.get(key, REMOVED)
        if before == after:
            continue
        if not (isinstance(before, Mapping) and isinstance(after, Mapping)) or prefix == "eval.parameters.":
            yield prefix + key, after
        elif before.get("name") != after.get("name"):
            yield prefix + key, after["name"]
        else:
            yield from _differences(before, after, f"{prefix}{key}.")


def _flag(key: str, value: Any, winner: JobSettings) -> list[str]:
    """The flag of `mlagents-learn` where there is one, and otherwise `--set`."""
    flag = flags.FLAGS.get(RUN_KEYS.get(key, ""))
    if flag and key.startswith("env.") and winner.env.name == "unity":
        if value is True:
            return [flag]
        if value and not isinstance(value, list):
            return [flag, str(value)]
    if value is REMOVED and "reward_signal." not in key:
        return ["--set", f"~{key}"]
    return ["--set", f"{key}={format_value(None if value is REMOVED else value)}"]
