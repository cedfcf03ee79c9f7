"""From a command line to settings.

Each layer lies over the one before: our defaults; the tuned settings, or on a resume the run's own; the
user's config file; the groups that they chose; the values that they gave.
"""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from mlrl.config.groups import Groups
from mlrl.config.kinds import LISTS
from mlrl.config.overrides import Override
from mlrl.core.errors import InputError
from mlrl.core.layers import merge
from mlrl.core.settings import parse, settings
from mlrl.envs import ENVIRONMENTS, Chosen
from mlrl.envs.base import EnvSettings
from mlrl.training.folder import RunFolder, escaped

if TYPE_CHECKING:
    from mlrl.config.settings import JobSettings

log = logging.getLogger("mlrl")


@dataclass(frozen=True)
class Request:
    overrides: Sequence[str] = ()
    config_dir: Path | None = None
    config_name: str | None = None


def compose(request: Request, base: Mapping[str, Any] | None = None, *, quiet: bool = False) -> "JobSettings":
    """`base` is a whole config as plain data, such as a run's, to use in place of the tuned settings."""
    layers = _Layers.of(request)
    if base is None:
        base = _resumed_config(layers.resolve({}))
    first = layers.resolve(escaped(base or {}))
    env = _environment(first)
    tuned = None
    if base is None and first.get("tuned") == "auto" and env.label.partition("/")[0] == env.name:
        trainer = first.get("trainer")
        tuned = layers.groups.tuned(
            str(trainer.get("name") if isinstance(trainer, dict) else trainer), env.label
        )
    data = layers.resolve(_in_use(tuned[1], first) if tuned else escaped(base or {}))
    if data.get("tuned") == "auto":
        data["tuned"] = "none"
    if "sweep" in data:
        raise InputError(
            "sweep: these keys are for `mlrl sweep`. --config-name best trains a sweep's winner."
        )

    from mlrl.config.settings import JobSettings

    composed = parse(JobSettings, data)
    if tuned and not quiet:
        log.info(f"Using the settings in {tuned[0]} below your own. Turn them off with tuned=none.")
    return composed


def _in_use(tuned: dict[str, Any], chosen: dict[str, Any]) -> dict[str, Any]:
    """`if_used` holds tuned values for parts that stay off until the user turns them on."""
    for key, values in tuned.pop("if_used", {}).items():
        group, _, signal = key.partition(".")
        section = chosen.get(group)
        if isinstance(section, dict) and (not signal or section.get(signal) is not None):
            tuned = merge(tuned, {group: {signal: values} if signal else values})
    return tuned


def compose_env(overrides: Sequence[str]) -> EnvSettings:
    """The environment alone, with no tuned settings and without importing torch."""
    layers = _Layers.of(Request(overrides))
    for override in layers.values:
        if override.key.partition(".")[0] != "env":
            raise InputError(f"{override.key}: only env and its keys can be set here.")
    return _environment(layers.resolve({}))


@dataclass
class _Layers:
    groups: Groups
    defaults: dict[str, Any]
    file: dict[str, Any] = field(default_factory=dict)
    chosen: dict[str, Any] = field(default_factory=dict)
    """What the groups on the command line bring."""
    values: list[Override] = field(default_factory=list)

    @classmethod
    def of(cls, request: Request) -> "_Layers":
        groups = Groups(request.config_dir and Path(request.config_dir).expanduser())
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
        if name is None and groups.user and (groups.user / "config.yaml").is_file():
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
            raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
        return resolved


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


@settings
class _OnlyEnvironment:
    env: Chosen


def _environment(data: dict[str, Any]) -> EnvSettings:
    section = data.get("env") or {}
    try:
        return parse(_OnlyEnvironment, {"env": section}).env
    except InputError as error:
        name = section.get("name") if isinstance(section, dict) else None
        task = getattr(ENVIRONMENTS.find(name), "task", None) if name in ENVIRONMENTS.names else None
        for key in getattr(task, "parameters", ()):
            if str(error).startswith(f"env.{key}:"):
                raise InputError(
                    f"env.{key}: this is an environment parameter. Write curriculum.{key}."
                ) from None
        raise


def _resumed_config(data: dict[str, Any]) -> dict[str, Any] | None:
    run = data.get("run")
    if not isinstance(run, dict) or run.get("resume") in (None, False):
        return None
    place = {"root": str(run.get("root", "outputs")), "id": str(run.get("id"))}
    folder = RunFolder(Path(place["root"], place["id"]).expanduser())
    if not folder.exists() or folder.facts().get("kind"):
        return {}
    if not folder.config_path.exists():
        raise InputError(
            f"{folder.config_path} is missing, as when a run is killed while it starts. "
            "Give the first command again."
        )
    # The folder may have been moved or copied since its config named it.
    return merge(folder.config(), {"run": place})
