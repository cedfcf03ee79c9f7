"""Finds the files of conf/tuned/: settings for one trainer on one game, and the general recipes."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mlrl.config.files import TUNED, find_config, read_config
from mlrl.config.groups import Groups
from mlrl.envs.base import EnvSettings
from mlrl.utils.files import shipped
from mlrl.utils.merging import merge

Data = dict[str, Any]
Snapshot = Mapping[str, Data]
"""The contents of the shipped tuned files by name, as in `ppo/3dball`."""

GENERAL = "general"
_SHARING_A_RECIPE = ("ppo", "poca")
"""The trainers that conf/tuned/general.yaml is for. Others have theirs in their own folder."""


@dataclass
class TunedFiles:
    """The user's files take precedence over the shipped ones, or over the `snapshot` that stands for them."""

    groups: Groups = field(default_factory=Groups)
    snapshot: Snapshot | None = None
    used: list[str] = field(default_factory=list)
    """The files that were asked for and found, apart from a recipe's additions for one kind of game."""

    def for_game(self, trainer: str, env: EnvSettings) -> Data | None:
        """`gym/Id` falls back to `gym`. A Unity build never matches a built-in task of the same name."""
        if env.label.partition("/")[0] != env.name:
            return None
        return self._first(f"{trainer}/{env.label}", f"{trainer}/{env.name}")[1]

    def recipe(self, trainer: str, env_name: str | None = None) -> Data:
        """The trainer's general recipe, with `general/<env>.yaml` added. Empty if the trainer has none."""
        name, recipe = self._first(f"{trainer}/{GENERAL}", *[GENERAL] * (trainer in _SHARING_A_RECIPE))
        if recipe is None:
            return {}
        return merge(recipe, (env_name and self._read(f"{name}/{env_name}")) or {})

    def _first(self, *names: str) -> tuple[str, Data | None]:
        for name in names:
            if (data := self._read(name)) is not None:
                if (file := f"{TUNED}/{name}.yaml") not in self.used:
                    self.used.append(file)
                return name, data
        return "", None

    def _read(self, name: str) -> Data | None:
        folders = self.groups.folders if self.snapshot is None else self.groups.folders[:-1]
        for folder in folders:
            if path := find_config(folder / TUNED, name):
                self.groups.loaded[path] = read_config(path)[0]
                return deepcopy(self.groups.loaded[path])
        return deepcopy((self.snapshot or {}).get(name))


def with_optional_parts(tuned: Data, chosen: Data) -> Data:
    """Apply the tuned values under `if_used` to the optional parts that the user has enabled."""
    tuned = dict(tuned)
    for key, values in tuned.pop("if_used", {}).items():
        group, _, signal = key.partition(".")
        section = chosen.get(group)
        if isinstance(section, dict) and (not signal or section.get(signal) is not None):
            tuned = merge(tuned, {group: {signal: values} if signal else values})
    return tuned


def current_snapshot() -> dict[str, Data]:
    """What a multirun or sweep saves, so that its runs stay comparable if it resumes after an upgrade."""
    folder = shipped("conf") / TUNED
    return {
        path.relative_to(folder).with_suffix("").as_posix(): read_config(path)[0]
        for path in sorted(folder.rglob("*.yaml"))
    }


def first_release_snapshot() -> dict[str, Data]:
    """Stands in for the snapshot that the multiruns and sweeps of mlrl 0.1.0 did not save."""
    return read_config(Path(__file__).with_name("tuned-0.1.0.yaml"))[0]
