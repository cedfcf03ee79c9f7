"""Turns an ML-Agents config into the settings of the runs that `mlrl learn` starts."""

import copy
import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mlrl.config.settings import JobSettings
from mlrl.core.errors import InputError
from mlrl.core.events import Listener
from mlrl.core.settings import as_data, flatten, parse
from mlrl.envs.unity.settings import is_editor
from mlrl.mlagents.config import Config
from mlrl.mlagents.config.sections import Data
from mlrl.mlagents.learn.flags import override_keys
from mlrl.mlagents.translation import to_mlrl, with_settings
from mlrl.runs.folder import RunFolder
from mlrl.utils.files import user_path

log = logging.getLogger("mlrl")
_SEEDS = 10_000
_CHANGED_BY_RECIPE = ("trainer", "network", "reward_signal", "behaviors")


@dataclass(frozen=True)
class Launch:
    """One run: its ML-Agents config, and the settings translated from it."""

    config: Config
    settings: JobSettings
    overrides: Sequence[str] = ()
    """Those of `--set`."""

    def listeners(self) -> list[Listener]:
        from mlrl.mlagents.output.files import ResultsWriter
        from mlrl.mlagents.output.tensorboard import TensorBoardListener

        return [ResultsWriter(self.config, self.settings.run), TensorBoardListener(self.config)]


def apply_overrides(config: Config, base: Data, overrides: Sequence[str]) -> Launch:
    """Validate `base`, the translation of `config`. Hydra is needed only for the overrides of `--set`."""
    if not overrides:
        return Launch(config, parse(JobSettings, base))
    from mlrl.config.compose import Request, compose

    settings = compose(Request(tuple(overrides)), base)
    _warn_of_shadowed_keys(base, overrides)
    return Launch(with_settings(config, as_data(settings))[0], settings, overrides)


def with_recipe(launch: Launch, *, quiet: bool = False) -> Launch:
    """Apply `--auto`, if it was asked for. The values of `--set` stay on top."""
    if not launch.config.auto:
        return launch
    from mlrl.config.compose import Request, compose
    from mlrl.mlagents.learn.auto import AutoConfig

    auto = AutoConfig(launch.settings)
    keys = zip(override_keys(launch.overrides), launch.overrides, strict=True)
    again = [word for key, word in keys if key.partition(".")[0] in _CHANGED_BY_RECIPE]
    settings = replace(compose(Request(again), auto.data()), tracking=launch.settings.tracking)
    if not quiet:
        auto.announce()
    return replace(launch, config=with_settings(launch.config, as_data(settings))[0], settings=settings)


def plan_launches(config: Config, overrides: Sequence[str], runs: int) -> list[Launch]:
    config = without_missing_recordings(config)
    start = config.data["checkpoint_settings"]
    saved = _saved_config(user_path(start["results_dir"], start["run_id"])) if start["resume"] else {}
    clipped = any(value for key, value in flatten(saved).items() if key.endswith("trainer.clip_value"))
    base = with_local_paths(to_mlrl(config, clip_value=clipped))
    base["run"] |= {"id": start["run_id"], "root": start["results_dir"], "game_logs": "run_logs"}
    seeded = "seed" in base or "seed" in override_keys(overrides)
    base.setdefault("seed", random.randrange(_SEEDS))
    first = apply_overrides(config, base, overrides)
    if runs > 1 and is_editor(first.settings.env):
        raise InputError(f"--num-runs {runs}: the Editor plays one run at a time. Name a build with --env.")
    each = [first] if runs == 1 else [_numbered(first, number) for number in range(runs)]
    if first.settings.run.resume:
        from mlrl.training.run_setup import require_available

        for launch in each:  # Report a missing run before other errors, such as a missing build.
            require_available(launch.settings.run)
    each = [with_recipe(launch, quiet=number > 0) for number, launch in enumerate(each)]
    return each if seeded else [_with_saved_seed(launch) for launch in each]


def _numbered(first: Launch, number: int) -> Launch:
    """One of `--num-runs`. Each player takes a seed and a port, so runs are `num_envs` apart."""
    config, data = copy.deepcopy(first.config), as_data(first.settings)
    offset = number * first.settings.env.max_copies
    data["run"]["id"] = config.data["checkpoint_settings"]["run_id"] = f"{data['run']['id']}-{number}"
    data["seed"] = config.data["env_settings"]["seed"] = data["seed"] + offset
    if data["env"].get("port"):
        data["env"]["port"] = config.data["env_settings"]["base_port"] = data["env"]["port"] + offset
    return Launch(config, parse(JobSettings, data), first.overrides)


def _with_saved_seed(launch: Launch) -> Launch:
    """A run with a random seed keeps that seed when it resumes."""
    saved = _saved_config(launch.settings.run.path) if launch.settings.run.resume else {}
    return replace(launch, settings=replace(launch.settings, seed=saved.get("seed", 0))) if saved else launch


def _saved_config(path: Path) -> Data:
    """Empty for a run that ML-Agents began."""
    folder = RunFolder(path)
    return folder.config() if folder.exists() and folder.config_path.exists() else {}


def without_missing_recordings(config: Config) -> Config:
    """A flat file covers all games of a project, so a missing demo rules out only its own brain."""

    def missing(behavior: Data) -> str | None:
        users = filter(None, [behavior["behavioral_cloning"], behavior["reward_signals"].get("gail")])
        paths = (_local(user["demo_path"]) for user in users)
        return next((path for path in paths if not user_path(path).exists()), None)

    if not config.flat or all(map(missing, config.behaviors)):
        return config
    config = copy.deepcopy(config)
    behaviors, defaults = config.data["behaviors"], config.data["default_settings"]
    for name in list(behaviors):
        if path := missing(behaviors[name]):
            config.refused[name] = f"{name} cannot be trained: its demo_path, '{path}', does not exist."
            del behaviors[name]
    if defaults and (path := missing(defaults)):
        log.warning(f"only listed brains can be trained: the default demo_path, '{path}', does not exist.")
        config.data["default_settings"] = None
    return config


def with_local_paths(data: Data) -> Data:
    """Convert Windows paths such as `Demos\\Expert.demo` in place, so that they work on any system."""
    for key, value in data.items():
        if isinstance(value, dict):
            with_local_paths(value)
        elif key in ("path", "demo_path", "init_path") and isinstance(value, str):
            data[key] = _local(value)
    return data


def _local(path: str) -> str:
    """Only the parent folder must exist, since a build's path may lack its extension."""
    portable = path.replace("\\", "/")
    try:
        return portable if Path(portable).parent.exists() and not Path(path).exists() else path
    except OSError:  # For example, the name is too long. Opening the path reports that later.
        return path


def _warn_of_shadowed_keys(base: Data, overrides: Sequence[str]) -> None:
    keys = override_keys(overrides)
    for name, own in base["behaviors"].items():
        for key in keys:
            if key in flatten(own) and f"behaviors.{name}.{key}" not in keys:
                log.warning(
                    f"--set {key} does not reach {name}, which has its own. Set behaviors.{name}.{key}."
                )
