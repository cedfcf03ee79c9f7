"""From the arguments of `Trainer` to the settings of a run."""

import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mlrl.config.settings import JobSettings
from mlrl.core.errors import InputError
from mlrl.core.settings import as_data, parse
from mlrl.envs.user_env import UserEnv, UserEnvSettings
from mlrl.sequences.settings import UserSequence, UserSequenceSettings
from mlrl.training.settings import TrainingSettings
from mlrl.utils.imports import trust_command_line

Config = str | Sequence[str] | Mapping[str, Any] | TrainingSettings
Supplied = UserEnv | UserSequence


def user_data(env: Any, data: Iterable[Any] | None, vocabulary: Iterable[Any] | None) -> Supplied | None:
    if env is not None and data is not None:
        raise InputError("give a game in `env` or a sequence in `data`, but not both.")
    if data is None:
        if vocabulary is not None:
            raise InputError("`vocabulary` needs `data`.")
        return None if env is None else UserEnv.of(env)
    items: Any = data if isinstance(data, str) else plain_items("data", data)
    if vocabulary is not None:
        return UserSequence(items, tuple(plain_items("vocabulary", vocabulary)))
    kinds = set() if isinstance(data, str) else set(map(type, items))
    return UserSequence(np.array(items, float) if float in kinds and str not in kinds else items, None)


def resolve(
    config: Sequence[Config], config_dir: str | Path | None, supplied: Supplied | None
) -> TrainingSettings:
    """Overrides go through Hydra, as on the command line. Settings, or plain data, are taken as they are."""
    trust_command_line(sys.argv[1:])
    kind = UserEnvSettings if isinstance(supplied, UserEnv) else UserSequenceSettings
    name = kind().name
    if len(config) == 1 and isinstance(config[0], TrainingSettings):
        settings = config[0]
        if supplied and not isinstance(settings.env, kind):
            settings = replace(settings, env=kind())
    elif len(config) == 1 and isinstance(config[0], Mapping):
        data = dict(config[0])
        if supplied and isinstance(section := as_data(data.get("env", {})), Mapping):
            data["env"] = {"name": name, **section}
        if (tuned := data.get("tuned")) in ("auto", "general"):
            raise InputError(
                f"tuned={tuned} needs overrides such as 'trainer=dqn'. A dict is taken as it is."
            )
        settings = parse(JobSettings, data)
    else:
        words = flat_words(config)
        if not all(isinstance(word, str) for word in words):
            raise InputError(
                "give `Trainer` overrides such as 'trainer=dqn', or one dict or settings object."
            )
        if supplied and not any(word.startswith("env=") for word in words):
            words = [f"env.name={name}", *words]

        from mlrl.config.compose import Request, compose

        settings = compose(Request(words, None if config_dir is None else Path(config_dir)))
    if supplied is None:
        return settings
    if not isinstance(settings.env, kind):
        raise InputError(f"env={settings.env.name}: leave it out, since the program supplies its own.")
    return replace(settings, env=replace(settings.env, supplied=supplied))  # type: ignore[arg-type]


def flat_words(config: Sequence[Config]) -> list[Any]:
    return [word for each in config for word in (each if isinstance(each, list | tuple) else [each])]


def plain_items(argument: str, items: Iterable[Any]) -> list[Any]:
    """A checkpoint is loaded without running code, so it can hold no other tokens."""
    if not np.iterable(items):
        raise InputError(f"`{argument}` should hold the items themselves, and is {items!r}.")
    plain = [item.item() if isinstance(item, np.generic) else item for item in items]
    for place, item in enumerate(plain):
        if type(item) not in (str, int, float, bool) or (isinstance(item, float) and not math.isfinite(item)):
            raise InputError(f"{argument}[{place}] is {item!r}. Items must be strings or finite numbers.")
    return plain
