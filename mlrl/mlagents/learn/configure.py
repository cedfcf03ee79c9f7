"""Loads the config file of an `mlagents-learn` command line, and applies the flags to it."""

import argparse
import logging
from pathlib import Path

from mlrl.mlagents.config import Config, load
from mlrl.mlagents.config.loading import AUTO_MARK, STEP_COUNTS
from mlrl.mlagents.config.sections import Data
from mlrl.mlagents.learn.flags import FLAGS, asks_for_recipe, config_values, override_keys
from mlrl.runs.mlagents import CONFIGURATION
from mlrl.utils.files import user_path
from mlrl.utils.merging import merge

log = logging.getLogger("mlrl")

_SLOW = {"time_scale": 1, "width": 1280, "height": 720, "target_frame_rate": 60}


def configure(flags: argparse.Namespace) -> Config:
    volume = Path("/", flags.docker_target_name) if flags.docker_target_name else Path()
    file, curriculum, sampler = (
        volume / path if path else None for path in (flags.config, flags.curriculum, flags.sampler)
    )
    given = merge(_old_flag_values(flags), config_values(flags))
    config = load(file, given, curriculum=curriculum, sampler=sampler, flags=_flag_names(flags))
    config.data["debug"] |= flags.debug
    config.data["env_settings"]["base_port"] += flags.worker_id or 0
    config.lesson, config.bind = flags.lesson, flags.bind
    config.port_flag = "base_port" in given.get("env_settings", {})
    _choose_resume_or_initialize(config.data["checkpoint_settings"], given.get("checkpoint_settings", {}))
    _apply_to_behaviors(config, flags)
    _choose_step_counting(config, flags)
    if flags.docker_target_name:
        _prefix_paths(config, volume)
    for flag in ("torch", "tensorflow", "multi_gpu"):
        if getattr(flags, flag):
            log.warning(f"--{flag.replace('_', '-')} has no effect")
    auto = flags.auto or file is None or _resumes_auto_run(config.data["checkpoint_settings"])
    config.auto = asks_for_recipe(flags.set, default=auto)
    return config


def _resumes_auto_run(checkpoint: Data) -> bool:
    """The config's own network would not fit the weights of such a run."""
    saved = user_path(checkpoint["results_dir"], checkpoint["run_id"], CONFIGURATION)
    try:
        return checkpoint["resume"] and saved.read_bytes().startswith(AUTO_MARK.encode())
    except (OSError, ValueError):  # The run reports a bad path itself.
        return False


def _flag_names(flags: argparse.Namespace) -> dict[str, str]:
    """The flag that set each key, for use in error messages."""
    names = {key: flag for key, flag in FLAGS.items() if key in flags}
    if "checkpoint_settings.load_model" in names:
        names["checkpoint_settings.resume"] = "--load"
    if flags.worker_id:
        names["env_settings.base_port"] = "--base-port plus --worker-id"
    old = {"run.keep_checkpoints": "--keep-checkpoints", "run.checkpoint_interval": "--save-freq"}
    names |= {
        key: flag for key, flag in old.items() if getattr(flags, flag[2:].replace("-", "_")) is not None
    }
    return names | {key: f"--set {key}" for key in override_keys(flags.set)}


def _old_flag_values(flags: argparse.Namespace) -> Data:
    """The config values that `--slow` and `--cpu` stand for."""
    values: Data = {}
    if flags.slow:
        values["engine_settings"] = _SLOW
    if flags.cpu:
        values["torch_settings"] = {"device": "cpu"}
    return values


def _choose_resume_or_initialize(checkpoint: Data, given: Data) -> None:
    """If both are requested, a flag takes precedence over the file. Otherwise the run resumes."""
    checkpoint["resume"] |= checkpoint["load_model"]
    if not (checkpoint["resume"] and checkpoint["initialize_from"]):
        return
    if "initialize_from" in given and not given.keys() & {"resume", "load_model"}:
        log.warning("--initialize-from wins over the config's resume")
        checkpoint.update(resume=False, load_model=False)
    else:
        log.warning(f"resuming, so not initializing from '{checkpoint['initialize_from']}'")
        checkpoint["initialize_from"] = None


def _apply_to_behaviors(config: Config, flags: argparse.Namespace) -> None:
    for behavior in config.behaviors:
        behavior["network_settings"]["deterministic"] |= flags.deterministic
        if flags.keep_checkpoints is not None:
            behavior["keep_checkpoints"] = flags.keep_checkpoints
        if flags.save_freq:
            behavior.update(checkpoint_interval=flags.save_freq, even_checkpoints=False)


def _choose_step_counting(config: Config, flags: argparse.Namespace) -> None:
    if flags.count_steps:
        config.per_environment = STEP_COUNTS if flags.count_steps == "environment" else ()
    elif config.per_environment:
        log.info(
            "This config seems to be from before ML-Agents 0.14, so max_steps and summary_freq are "
            "multiplied by the number of agents. --count-steps agent takes them as written."
        )
    elif config.flat:
        log.info(
            "max_steps and summary_freq count every agent's steps. For a config from before "
            "ML-Agents 0.14, --count-steps environment multiplies them by the number of agents."
        )
    if flags.save_freq:
        config.per_environment += ("checkpoint_interval",)


def _prefix_paths(config: Config, volume: Path) -> None:
    """Resolve relative paths against the Docker volume."""
    data = config.data
    places = [(data["env_settings"], "env_path"), (data["checkpoint_settings"], "results_dir")]
    for behavior in config.behaviors:
        places += [(behavior["behavioral_cloning"], "demo_path")]
        places += [(behavior["reward_signals"].get("gail"), "demo_path")]
        if not config.init_path_is_in_run(behavior):
            places += [(behavior, "init_path")]
    for section, key in places:
        if section and section[key]:
            section[key] = (volume / section[key]).as_posix()
