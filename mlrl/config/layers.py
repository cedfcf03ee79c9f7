"""Reads a command line into config layers, and merges them.

From lowest to highest precedence: the shipped defaults, a base (the tuned settings, or the config of a
resumed run), the user's config file, the groups chosen on the command line, and the overridden values.
"""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path
from typing import Any, Self

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from mlrl.config.files import find_config, require_harmless
from mlrl.config.groups import Groups
from mlrl.config.hydra_internals import RENAMED_HYDRA
from mlrl.config.hydra_keys import HydraKeys, is_hydra_key, typed_key
from mlrl.config.overrides import Override
from mlrl.config.registries import MULTI_CHOICE_GROUPS, REGISTRIES
from mlrl.config.tuned import Snapshot
from mlrl.core.errors import InputError
from mlrl.core.settings import flatten
from mlrl.utils.files import shipped, user_path
from mlrl.utils.merging import merge

log = logging.getLogger("mlrl")

_ONLY_IN_ML_AGENTS = ("trainer_type", "hyperparameters", "network_settings", "default_settings")
_IN_EVERY_SAVED_CONFIG = {
    *("trainer", "network", "reward_signal", "cloning", "self_play", "env", "curriculum", "behaviors"),
    *("seed", "device", "precision", "run", "eval", "stop"),
}


@dataclass(frozen=True)
class Request:
    """The overrides, `--config-dir` and `--config-name` of a command line."""

    overrides: Sequence[str] = ()
    config_dir: Path | None = None
    config_name: str | None = None
    more_dirs: Sequence[Path] = ()
    """Folders to search after `config_dir`."""
    discovered: bool = False
    """Whether `config_dir` was found rather than named. Its config.yaml then applies only if it is named."""
    applied_hydra: HydraKeys | None = None
    """For a run of a multirun or sweep: the `hydra` keys of the files, which have become overrides."""
    tuned_snapshot: Snapshot | None = None
    """Replaces the shipped tuned files, for a multirun or sweep that began with other ones."""

    @property
    def folders(self) -> list[Path]:
        return [user_path(folder) for folder in (self.config_dir, *self.more_dirs) if folder]


@dataclass
class Layers:
    groups: Groups
    defaults: dict[str, Any]
    file: dict[str, Any] = field(default_factory=dict)
    chosen: dict[str, Any] = field(default_factory=dict)
    """The contents of the groups chosen on the command line."""
    values: list[Override] = field(default_factory=list)
    hydra: HydraKeys = field(default_factory=HydraKeys)
    """Those of the files and of the command line. No layer has them."""
    hydra_in_files: HydraKeys = field(default_factory=HydraKeys)
    unasked: Path | None = None
    """A folder that was found, and that the command line names nothing in."""

    @classmethod
    def read(cls, request: Request) -> Self:
        groups = Groups(request.folders)
        layers = cls(groups, groups.defaults())
        choices: dict[str, Any] = {}
        for override in map(Override.parse, filterfalse(is_hydra_key, request.overrides)):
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
        if request.discovered:
            if name is None and all(map(_is_built_in, choices.items())):
                layers.unasked = request.config_dir
        elif name is None and request.folders and find_config(request.folders[0], "config"):
            name = "config"
        if name is not None:
            layers.file, taken = groups.file(name, choices)
            choices = {group: choice for group, choice in choices.items() if group not in taken}
            if layers.file_is_saved:  # The Python API saves settings objects, which have no such key.
                layers.file.setdefault("tuned", "none")
        if choices:
            whole = groups.defaults(choices)
            changed = {key: section for key, section in whole.items() if section != layers.defaults.get(key)}
            layers.chosen = changed | {
                group: whole.get(group, {}) for group in choices if group in layers.defaults
            }
        layers.check_unasked()
        with layers.naming_files():
            layers.hydra_in_files = HydraKeys.from_values(layers._pop_hydra())
        typed = dict(map(typed_key, filter(is_hydra_key, request.overrides)))
        layers.hydra = HydraKeys({**layers.hydra_in_files.texts, **typed})
        return layers

    def _pop_hydra(self) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for layer in (self.defaults, self.file, self.chosen):
            if (section := layer.pop(RENAMED_HYDRA, None)) is not None:
                values |= flatten({"hydra": section})
        return {key.replace("./", "/", 1): value for key, value in values.items()}

    def check_unasked(self) -> None:
        if self.unasked:
            require_harmless(self.unasked, self.groups.loaded)

    def hydra_run_keys(self, *, several: bool) -> dict[str, Any]:
        """The `run` keys that the `hydra` keys stand for, apart from those that are typed."""

        def resolve(key: str, text: str) -> Any:
            with _as_input_errors(key):
                config = self._merged({})
                config[RENAMED_HYDRA] = text
                return config[RENAMED_HYDRA]

        keys = self.hydra.run_keys(resolve, several=several)
        for override in self.values:
            if override.key in keys and str(override.value) != str(keys.pop(override.key)):
                log.warning(f"{override.key} is typed, so it takes precedence over the hydra keys.")
        return keys

    @property
    def file_is_saved(self) -> bool:
        """Whether the config file was written by mlrl, as a run's config.yaml or a sweep's best.yaml is."""
        return self.file.keys() >= _IN_EVERY_SAVED_CONFIG

    def resolve(self, base: dict[str, Any]) -> dict[str, Any]:
        """Merge the layers, with `base` just above the defaults, and resolve `${...}` interpolations."""
        with _as_input_errors():
            resolved: Any = OmegaConf.to_container(self._merged(base), resolve=True, throw_on_missing=True)
        return resolved

    def _merged(self, base: dict[str, Any]) -> DictConfig:
        data: dict[str, Any] = {}
        # Merge from the top, so that a section without a `name` applies to the option chosen above it.
        for layer in (self.chosen, self.file, base, self.defaults):
            data = merge(_without_overruled(layer, data, self.groups), data)
        config = OmegaConf.create(data)
        for override in self.values:
            override.apply(config)
        return config

    @contextmanager
    def naming_files(self) -> Iterator[None]:
        """Add the file name to an error about a key that one of the user's files set."""
        try:
            yield
        except InputError as error:
            if error.file or any(error.concerns(override.key) for override in self.values):
                raise
            for path, data in self.groups.loaded.items():
                written = [*flatten(data), *re.findall(r"hydra/\w+", str(data.get("defaults")))]
                if path.is_relative_to(shipped("conf")) or not _sets_key(written, error):
                    continue
                if any(part in _ONLY_IN_ML_AGENTS for each in written for part in each.split(".")):
                    raise InputError(
                        f"{path} is an ML-Agents config. Use `mlrl learn` or `mlrl convert`."
                    ) from None
                error.file = path
                break
            raise


@contextmanager
def _as_input_errors(key: str | None = None) -> Iterator[None]:
    try:
        yield
    except OmegaConfBaseException as error:
        problem = str(error).splitlines()[0]
        if re.search(r"HydraConfig|key 'hydra\.", problem):
            problem = (
                "mlrl has no ${hydra...} values. Use one of its keys, as in ${run.id}, or the time, as in "
                "${now:%H-%M}. Relative paths work, since it never changes the working directory."
            )
        raise InputError(problem, key=key or error.full_key) from None


def _is_built_in(choice: tuple[str, list[str] | str | None]) -> bool:
    group, chosen = choice
    names = [chosen] if isinstance(chosen, str) else chosen or []
    if group in REGISTRIES:
        names = [REGISTRIES[group].proper_name(name) for name in names]
    return set(names) <= set(Groups().options(group))


def _sets_key(written: Iterable[str], error: InputError) -> bool:
    """Whether a file with these keys set the error's key. Keys in a group's file have no prefix."""
    parts = (error.key or "").split(".")
    depths = (0, 1, 3) if parts[0] == "behaviors" else (0, 1, 2)
    return any(
        error.concerns(".".join([*parts[:depth], key]))
        for depth in depths
        if depth < len(parts)
        for key in written
    )


def _without_overruled(layer: dict[str, Any], above: dict[str, Any], groups: Groups) -> dict[str, Any]:
    """Drop the sections that a higher layer replaces, such as other reward signals or a curriculum."""
    kept = dict(layer)
    for group, section in above.items():
        if not isinstance(section, dict) or not isinstance(layer.get(group), dict):
            continue
        if group in MULTI_CHOICE_GROUPS:
            kept[group] = {name: signal for name, signal in layer[group].items() if name in section}
        elif "none" in groups.options(group) and "name" not in layer[group] | section:
            del kept[group]
    return kept


def _choice(override: Override) -> list[str] | str | None:
    value = override.value
    if override.key.endswith(MULTI_CHOICE_GROUPS) and value is not None:
        return [str(name) for name in (value if isinstance(value, list) else [value])]
    if isinstance(value, list):
        return [str(name) for name in value]
    return None if value is None else str(value)


def _for_one_behavior(groups: Groups, group: str, choice: list[str] | str | None) -> Any:
    section: Any = groups.defaults({group: choice}).get(group)
    # A behavior's keys are merged over the shared ones, so only a null removes a signal.
    return dict.fromkeys(groups.options(group)) | section if group in MULTI_CHOICE_GROUPS else section
