"""From a command line to settings."""

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from mlrl.config.layers import Layers, Request
from mlrl.core.errors import InputError
from mlrl.core.settings import parse, settings
from mlrl.envs import ENVIRONMENTS, Chosen
from mlrl.envs.base import EnvSettings
from mlrl.runs.folder import RunFolder, escaped
from mlrl.utils.files import user_path
from mlrl.utils.merging import merge

if TYPE_CHECKING:
    from mlrl.config.settings import JobSettings

__all__ = ["Request", "announce_tuned", "compose", "compose_env", "compose_tuned"]

log = logging.getLogger("mlrl")


def compose(request: Request, base: Mapping[str, Any] | None = None, *, quiet: bool = False) -> "JobSettings":
    """`base` is a whole config as plain data, such as a run's, to use in place of the tuned settings."""
    composed, tuned = compose_tuned(request, base)
    if tuned and not quiet:
        announce_tuned(tuned)
    return composed


def compose_tuned(request: Request, base: Mapping[str, Any] | None) -> tuple["JobSettings", str | None]:
    """The settings, and the name of the tuned file below them, if one applies."""
    layers = Layers.of(request)
    with layers.blaming():
        return _compose(layers, base)


def announce_tuned(name: str) -> None:
    log.info(f"Using the settings in {name} below your own. Turn them off with tuned=none.")


def _compose(layers: Layers, base: Mapping[str, Any] | None) -> tuple["JobSettings", str | None]:
    first = layers.resolve(escaped(base or {}))
    if base is None and (base := _resumed_config(layers, first.get("run"))):
        first = layers.resolve(escaped(base))
    env = _environment(first)
    tuned = None
    if base is None and first.get("tuned") == "auto" and env.label.partition("/")[0] == env.name:
        trainer = first.get("trainer")
        tuned = layers.groups.tuned(
            str(trainer.get("name") if isinstance(trainer, dict) else trainer), env.label
        )
    data = layers.resolve(_in_use(tuned[1], first)) if tuned else first
    if data.get("tuned") == "auto":
        data["tuned"] = "none"
    if "sweep" in data:
        raise InputError(
            "sweep: these keys are for `mlrl sweep`. --config-name best trains a sweep's winner."
        )

    from mlrl.config.settings import JobSettings

    return parse(JobSettings, data), tuned[0] if tuned else None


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
    layers = Layers.of(Request(overrides))
    for override in layers.values:
        if override.key.partition(".")[0] != "env":
            raise InputError(f"{override.key}: only env and its keys can be set here.")
    return _environment(layers.resolve({}))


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


def _resumed_config(layers: Layers, run: Any) -> dict[str, Any] | None:
    if not isinstance(run, dict) or run.get("resume") in (None, False):
        return None
    if any(override.key == "run.resume" for override in layers.values):
        from mlrl.runs.lookup import require_resumable

        # Without the run's own settings, the other overrides would be blamed.
        require_resumable(str(run.get("root", "outputs")), None if run.get("id") is None else str(run["id"]))
    place = {"root": str(run.get("root", "outputs")), "id": str(run.get("id"))}
    folder = RunFolder(user_path(place["root"], place["id"]))
    if not folder.exists() or folder.info().kind:
        return {}
    if not folder.config_path.exists():
        raise InputError(
            f"{folder.config_path} is missing, as when a run is killed while it starts. "
            "Give the first command again."
        )
    config = layers.groups.loaded[folder.config_path] = folder.config()
    # The folder may have been moved or copied since its config named it.
    return merge(config, {"run": place})
