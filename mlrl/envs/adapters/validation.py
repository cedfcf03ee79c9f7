"""Validates what a Gymnasium or PettingZoo game returns from `reset` and `step`."""

import re
import reprlib
import traceback
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from mlrl.core.errors import InputError, MlrlError

_OLD_CALL = re.compile(
    r"reset\(\) got an unexpected keyword argument '(seed|options)'"
    r"|values to unpack \(expected 5, got 4\)"
    r"|has no attribute '(terminations|truncations)'"
    r"|Gym is incompatible with Gymnasium"
    r"|must inherit from the gymnasium.Env class"
)


def quit_error(request: SystemExit) -> MlrlError:
    code = "" if request.code is None else repr(request.code)
    return MlrlError(f"the game quit: it called sys.exit({code}).")


def old_api(sign: str) -> InputError:
    return InputError(
        f"the game is written for the old Gym API: {sign}. It must use gymnasium's classes, "
        "reset(seed=None, options=None) must return (observation, info), and step must return "
        "(observation, reward, terminated, truncated, info). Update it, or wrap it with Shimmy."
    )


def is_old_api_error(error: Exception) -> bool:
    """Whether a wrapper failed on the old API, which happens before the result can be checked."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    in_wrapper = frame.f_globals.get("__name__", "").startswith(("gymnasium.", "pettingzoo.utils."))
    unpacking = in_wrapper and re.search(r"unpack (\(expected 2|non-iterable)", str(error))
    return bool(unpacking or _OLD_CALL.search(str(error)))


def from_old_gym(value: Any) -> bool:
    """Whether a game or a space comes from the `gym` package."""
    return any(cls.__module__.startswith("gym.") for cls in type(value).__mro__)


def reset_result(result: Any) -> tuple[Any, Mapping[Any, Any]]:
    if isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], Mapping):
        return result[0], result[1]
    raise old_api(f"reset returned {short_repr(result)}")


def step_result(result: Any) -> Any:
    count = len(result) if isinstance(result, tuple | list) else None
    if count == 5:
        return result
    if count == 4:
        raise old_api("step returned four values")
    raise InputError(
        f"the game's step returned {short_repr(result)}, "
        "not (observation, reward, terminated, truncated, info)."
    )


def as_reward(value: Any) -> float:
    number = value if type(value) is float else _single_number(value)
    if number is None:
        raise InputError(
            f"the game gave the reward {short_repr(value)}, which is not one number. "
            "A game with several agents needs env=pettingzoo, and a reward for each."
        )
    return number


def as_flag(value: Any, name: str) -> bool:
    """Validate `terminated` or `truncated`. None counts as false, since functions return it implicitly."""
    number = value if type(value) is bool else 0 if value is None else _single_number(value)
    if number is None:
        raise InputError(f"the game gave {name}={short_repr(value)}, which is not one true or false value.")
    return bool(number)


def as_numbers(value: Any) -> np.ndarray | None:
    """The value as an array of real numbers, or None for anything else, such as text or ragged lists."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        return None
    if array.dtype == object and all(isinstance(item, Real) for item in array.flat):
        return array.astype(float)
    return array if array.dtype.kind in "biuf" else None


def short_repr(value: Any) -> str:
    return reprlib.repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)


def _single_number(value: Any) -> float | None:
    if isinstance(value, int | np.floating | np.bool_):
        return float(value)
    array = as_numbers(value)
    return float(array.item()) if array is not None and array.size == 1 else None
