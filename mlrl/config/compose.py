"""Turns a command line into validated settings."""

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
    """Compose a job's settings. `base` is a complete config that replaces the tuned settings."""
    composed, tuned = compose_tuned(request, base)
    if tuned and not quiet:
        announce_tuned(tuned)
    return composed


def compose_tuned(request: Request, base: Mapping[str, Any] | None) -> tuple["JobSettings", str | None]:
    """Return the settings, and the name of the tuned file that was applied, if any."""
    layers = Layers.read(request)
    with layers.naming_files():
        data, tuned = _merge_layers(layers, base)
        from mlrl.config.settings import JobSettings  # Imports torch, so the quick checks come first.

        return parse(JobSettings, data), tuned


def announce_tuned(name: str) -> None:
    log.info(f"Using the settings in {name} below your own. Turn them off with tuned=none.")


def _merge_layers(layers: Layers, base: Mapping[str, Any] | None) -> tuple[dict[str, Any], str | None]:
    """The layers are merged twice when they select their own base: a run to resume, or a tuned file."""
    data = layers.resolve(escaped(base or {}))
    if base is None and (base := _resumed_config(layers, data.get("run"))):
        data = layers.resolve(escaped(base))
    env = _environment(data)
    tuned = None
    if base is None and data.get("tuned") == "auto" and env.label.partition("/")[0] == env.name:
        trainer = data.get("trainer")
        tuned = layers.groups.tuned(
            str(trainer.get("name") if isinstance(trainer, dict) else trainer), env.label
        )
    if tuned:
        data = layers.resolve(_with_optional_parts(tuned[1], data))
    if data.get("tuned") == "auto":
        data["tuned"] = "none"
    if "sweep" in data:
        raise InputError(
            "these keys are for `mlrl sweep`. --config-name best trains a sweep's winner.", key="sweep"
        )
    return data, tuned[0] if tuned else None


def _with_optional_parts(tuned: dict[str, Any], chosen: dict[str, Any]) -> dict[str, Any]:
    """Apply the tuned values under `if_used` to the optional parts that the user has enabled."""
    for key, values in tuned.pop("if_used", {}).items():
        group, _, signal = key.partition(".")
        section = chosen.get(group)
        if isinstance(section, dict) and (not signal or section.get(signal) is not None):
            tuned = merge(tuned, {group: {signal: values} if signal else values})
    return tuned


def compose_env(overrides: Sequence[str]) -> EnvSettings:
    """Compose only the environment's settings, without importing torch."""
    layers = Layers.read(Request(overrides))
    for override in layers.values:
        if override.key.partition(".")[0] != "env":
            raise InputError("only env and its keys can be set here.", key=override.key)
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
            if error.key == f"env.{key}":
                raise InputError(
                    f"this is an environment parameter. Write curriculum.{key}.", key=error.key
                ) from None
        raise


def _resumed_config(layers: Layers, run: Any) -> dict[str, Any] | None:
    if not isinstance(run, dict) or run.get("resume") in (None, False):
        return None
    if any(override.key == "run.resume" for override in layers.values):
        from mlrl.runs.lookup import require_resumable

        # Report a missing run first: without its settings, valid overrides could look wrong.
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
    # The folder may have been moved or copied since its config was written.
    return merge(config, {"run": place})
