"""Imports large libraries quickly, and the modules that settings name, as in `env.id=module:Id`, safely.

Importing runs code, and a setting may come from somebody else's config file. A module is therefore imported
only if it is one of the Farama Foundation's game packages, or if the user named it on the command line or in
MLRL_TRUSTED_MODULES.
"""

import gc
import importlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType

from mlrl.core.errors import InputError, MlrlError

TRUSTED_VARIABLE = "MLRL_TRUSTED_MODULES"
_FARAMA = {"ale_py", "gymnasium_robotics", "highway_env", "minigrid", "miniworld", "mpe2", "shimmy"}
_MANY_MODULES = 100
_typed: set[tuple[str, str]] = set()
"""The keys and values that the user typed."""


def trust_command_line(arguments: Iterable[str]) -> None:
    """Allow the imports that these arguments ask for. They must come from the user, never from a file."""
    _typed.clear()
    for argument in arguments:
        key, *values = re.split(
            r":?[=,'\"\[\]{} ]", argument.replace("\\", "").removeprefix("--set=").lstrip("+")
        )
        _typed.update((key, value) for value in values)


def is_trusted(module: str) -> bool:
    """Whether this process and its workers may import the module."""
    return module.removesuffix(".wrappers") in _FARAMA or module in _trusted()


def _trusted() -> list[str]:
    return os.environ.get(TRUSTED_VARIABLE, "").replace(",", " ").split()


def import_games(full_id: str) -> str:
    """Import the module that an id names, if any, and return the rest of the id."""
    module, _, game = full_id.rpartition(":")
    if module:
        import_trusted(module, "env.id", full_id)
    return game


def import_trusted(module: str, key: str, value: str) -> ModuleType:
    """Import a module that `value`, the setting of `key`, names."""
    if module in sys.modules:
        return sys.modules[module]
    if not is_trusted(module):
        if (key, value) not in _typed:
            raise InputError(
                f"{key}={value}: this would run the Python module '{module}', which a file may not ask "
                f"for. If you trust it, give {key} on the command line or set {TRUSTED_VARIABLE}={module}."
            )
        # Worker processes get their settings from a file, but inherit the environment.
        os.environ[TRUSTED_VARIABLE] = ",".join([*_trusted(), module])
    try:
        return importlib.import_module(module)
    except SystemExit:
        raise MlrlError(
            f"{key}={value}: '{module}' quit as it was imported. "
            "Put the code that runs it under `if __name__ == '__main__':`."
        ) from None
    except (ImportError, TypeError) as error:  # TypeError is for a relative name.
        raise InputError(
            f"{key}={value}: cannot import '{module}' ({error}). Install it, or add its folder to PYTHONPATH."
        ) from None


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """For large imports, whose objects never die. Later collections and the exit skip them too."""
    modules, enabled = len(sys.modules), gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) - modules >= _MANY_MODULES:
            gc.freeze()
        if enabled:
            gc.enable()
