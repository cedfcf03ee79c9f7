"""The layers that a command line stands for.

Each lies over the one before: our defaults; the tuned settings, or on a resume the run's own; the user's
config file; the groups that they chose; the values that they gave.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from mlrl.config.groups import Groups
from mlrl.config.overrides import Override
from mlrl.config.registries import LISTS
from mlrl.config.source import find_config
from mlrl.core.errors import InputError
from mlrl.core.settings import flatten
from mlrl.utils.files import shipped, user_path
from mlrl.utils.merging import merge

_ONLY_IN_ML_AGENTS = ("trainer_type", "hyperparameters", "network_settings", "default_settings")


@dataclass(frozen=True)
class Request:
    overrides: Sequence[str] = ()
    config_dir: Path | None = None
    config_name: str | None = None


@dataclass
class Layers:
    groups: Groups
    defaults: dict[str, Any]
    file: dict[str, Any] = field(default_factory=dict)
    chosen: dict[str, Any] = field(default_factory=dict)
    """What the groups on the command line bring."""
    values: list[Override] = field(default_factory=list)

    @classmethod
    def of(cls, request: Request) -> Self:
        groups = Groups(request.config_dir and user_path(request.config_dir))
        layers = cls(groups, groups.defaults())
        choices: dict[str, Any] = {}
        for override in map(Override.parse, request.overrides):
            section, _, group = override.key.rpartition(".")
            if not groups.options(group) or isinstance(override.value, dict):
                layers.values.append(override)
            elif not section:
                choices[group] = _choice(override)
            elif section.startswith("behaviors.") and override.value is not None:
                layers.values.append(
                    Override(override.key, _for_one_behavior(groups, group, _choice(override)))
                )
            else:
                layers.values.append(override)

        name = request.config_name
        if name is None and groups.user and find_config(groups.user, "config"):
            name = "config"
        if name is not None:
            layers.file, taken = groups.file(name, choices)
            choices = {group: choice for group, choice in choices.items() if group not in taken}
        if choices:
            whole = groups.defaults(choices)
            changed = {key: section for key, section in whole.items() if section != layers.defaults.get(key)}
            layers.chosen = changed | {
                group: whole.get(group, {}) for group in choices if group in layers.defaults
            }
        return layers

    def resolve(self, base: dict[str, Any]) -> dict[str, Any]:
        """Every layer, with `base` second from the bottom, and `${...}` filled in."""
        data: dict[str, Any] = {}
        # From the top down, so that a layer that names no kind serves whichever kind is chosen above it.
        for layer in (self.chosen, self.file, base, self.defaults):
            data = merge(_yielding(layer, data, self.groups), data)
        try:
            config = OmegaConf.create(data)
            for override in self.values:
                override.apply(config)
            resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
        except OmegaConfBaseException as error:
            raise InputError(str(error).splitlines()[0], key=error.full_key) from None
        return resolved

    @contextmanager
    def blaming(self) -> Iterator[None]:
        """A fault in a key that a file of the user's set is given that file's name."""
        try:
            yield
        except InputError as error:
            if error.file or any(error.concerns(override.key) for override in self.values):
                raise
            for path, data in self.groups.loaded.items():
                written = flatten(data)
                if path.is_relative_to(shipped("conf")) or not _sets(written, error):
                    continue
                if any(part in _ONLY_IN_ML_AGENTS for each in written for part in each.split(".")):
                    raise InputError(
                        f"{path} is an ML-Agents config. Use `mlrl learn` or `mlrl convert`."
                    ) from None
                error.file = path
                break
            raise


def _sets(written: Iterable[str], error: InputError) -> bool:
    """Whether a file with these keys set the one at fault. A group's file lacks the start of its keys."""
    parts = (error.key or "").split(".")
    depths = (0, 1, 3) if parts[0] == "behaviors" else (0, 1, 2)
    return any(
        error.concerns(".".join([*parts[:depth], key]))
        for depth in depths
        if depth < len(parts)
        for key in written
    )


def _yielding(layer: dict[str, Any], above: dict[str, Any], groups: Groups) -> dict[str, Any]:
    """A layer without what a choice above it rules out: other reward signals, or another curriculum."""
    kept = dict(layer)
    for group, section in above.items():
        if not isinstance(section, dict) or not isinstance(layer.get(group), dict):
            continue
        if group in LISTS:
            kept[group] = {name: signal for name, signal in layer[group].items() if name in section}
        elif "none" in groups.options(group) and "name" not in layer[group] | section:
            del kept[group]
    return kept


def _choice(override: Override) -> list[str] | str | None:
    value = override.value
    if override.key.endswith(LISTS) and value is not None:
        return [str(name) for name in (value if isinstance(value, list) else [value])]
    if isinstance(value, list):
        return [str(name) for name in value]
    return None if value is None else str(value)


def _for_one_behavior(groups: Groups, group: str, choice: list[str] | str | None) -> Any:
    section: Any = groups.defaults({group: choice}).get(group)
    # A behavior's keys lie over everyone's, where only a null drops a signal.
    return dict.fromkeys(groups.options(group)) | section if group in LISTS else section
