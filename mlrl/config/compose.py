"""Turns a command line into validated settings."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mlrl.config.hydra_keys import MODE, RUN_DIR, HydraKeys, is_hydra_key
from mlrl.config.layers import Layers, Request
from mlrl.config.overrides import Override
from mlrl.config.recipe import option_name, with_initial_network, with_recipes
from mlrl.config.settings import JobSettings
from mlrl.config.tuned import GENERAL, TunedFiles, with_optional_parts
from mlrl.core.errors import InputError
from mlrl.core.settings import parse, settings
from mlrl.envs import ENVIRONMENTS, Chosen
from mlrl.envs.base import EnvSettings
from mlrl.runs.folder import RunFolder, escaped
from mlrl.utils.files import shipped, user_path
from mlrl.utils.merging import merge

log = logging.getLogger("mlrl")


@dataclass(frozen=True)
class Sources:
    files: list[Path]
    """The user's files that were read."""
    tuned: list[str]
    """The names of the tuned files that were applied."""


def compose(request: Request, base: Mapping[str, Any] | None = None, *, quiet: bool = False) -> JobSettings:
    """Compose a job's settings. `base` is a complete config that replaces the tuned settings."""
    composed, sources = compose_with_sources(request, base)
    if not quiet:
        announce_tuned(sources.tuned)
    return composed


def compose_with_sources(
    request: Request, base: Mapping[str, Any] | None = None
) -> tuple[JobSettings, Sources]:
    layers = Layers.read(request)
    files = TunedFiles(layers.groups, request.tuned_snapshot)
    with layers.naming_files():
        _apply_hydra_keys(layers, request.applied_hydra)
        data = _merge_layers(layers, base, files)
        layers.check_unasked()  # Again, now that the tuned files are read.
        own = [path for path in layers.groups.loaded if not path.is_relative_to(shipped("conf"))]
        return parse(JobSettings, data), Sources(own, files.used)


def announce_tuned(names: Sequence[str]) -> None:
    if names:
        log.info(
            f"Using the settings in {' and '.join(names)} below your own. Turn them off with tuned=none."
        )


def hydra_keys(request: Request) -> HydraKeys:
    """Those of the command line and of the files that all its runs share."""
    return _shared_layers(request).hydra


def for_several_runs(request: Request) -> Request:
    """The request of a multirun or sweep, with overrides in place of its `hydra` keys."""
    layers = _shared_layers(request)
    layers.hydra.check_use(several=True)
    own = [word for word in request.overrides if not is_hydra_key(word)]
    added = [f"{key}={value}" for key, value in layers.hydra_run_keys(several=True).items()]
    typed = {word.partition("=")[0].lstrip("+~") for word in own}
    varied = [word for word in layers.hydra.varied() if word.partition("=")[0].lstrip("+~") not in typed]
    return replace(request, overrides=[*varied, *added, *own], applied_hydra=layers.hydra_in_files)


def _shared_layers(request: Request) -> Layers:
    """Without the overrides that have several values. A malformed one is reported when a run is composed."""

    def is_single(word: str) -> bool:
        with suppress(InputError):
            return is_hydra_key(word) or bool(Override.parse(word))
        return False

    return Layers.read(replace(request, overrides=list(filter(is_single, request.overrides))))


def _apply_hydra_keys(layers: Layers, applied: HydraKeys | None) -> None:
    if applied is not None:
        for key, text in layers.hydra.texts.items():
            if key != RUN_DIR and applied.texts.get(key) != text:
                problem = "must be the same for all runs. Type it, or set it in a file that they all use."
                raise InputError(problem, key=key)
    elif layers.hydra.multirun:
        raise InputError("asks for a multirun, which only `mlrl -m` starts. Set hydra.mode=RUN.", key=MODE)
    else:
        layers.hydra.check_use(several=False)
        layers.values += [Override(*item) for item in layers.hydra_run_keys(several=False).items()]


def _merge_layers(layers: Layers, base: Mapping[str, Any] | None, files: TunedFiles) -> dict[str, Any]:
    """The layers are merged twice when they select their own base: a run to resume, or a tuned file."""
    data = layers.resolve(escaped(base or {}))
    if base is None and (base := _resumed_config(layers, data.get("run"))):
        data = layers.resolve(escaped(base))
    env = _environment(data)
    if "sweep" in data:
        raise InputError(
            "these keys are for `mlrl sweep`. --config-name best trains a sweep's winner.", key="sweep"
        )
    if (choice := data.get("tuned")) not in ("auto", GENERAL):
        return data
    if base is None:
        data = _with_tuned(layers, data, env, files, for_game=choice == "auto")
    return data | {"tuned": "none"}


def _with_tuned(
    layers: Layers, data: dict[str, Any], env: EnvSettings, files: TunedFiles, *, for_game: bool
) -> dict[str, Any]:
    """A game's own file replaces the general recipe, unless it says `tuned: general` to build on it."""
    trainer, skipped = option_name(data, "trainer"), None
    if for_game and (own := files.for_game(trainer, env)) is not None:
        skipped = None if own.pop("tuned", None) == GENERAL else trainer
        data = layers.resolve(
            with_initial_network(with_optional_parts(own, data), data, None, data.get("run"))
        )
    if layers.file_is_saved:
        # A key that a saved config lacks was added later, and its class default is what the run used.
        if not for_game:
            log.warning("tuned=general has no effect on a saved config, which already has every setting.")
        return data
    deleted = [override.key for override in layers.values if override.prefix == "~"]
    return with_recipes(data, files, deleted, skipped)


def compose_env(overrides: Sequence[str]) -> EnvSettings:
    """Compose only the environment's settings."""
    layers = Layers.read(Request(overrides))
    for key in [*(override.key for override in layers.values), *layers.hydra.texts]:
        if key.partition(".")[0] != "env":
            raise InputError("only env and its keys can be set here.", key=key)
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
