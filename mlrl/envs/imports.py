"""Settings that name a Python module, such as an id of the form `module:Id`, whose module registers the game.

Importing runs code, and a setting may come from somebody else's config file. So a module is imported only if
it is one of the Farama Foundation's game packages, or if the person running the command named it.
"""

import importlib
import os
import re
import sys
from types import ModuleType

from mlrl.core.errors import InputError, MlrlError

TRUSTED_VARIABLE = "MLRL_TRUSTED_MODULES"
_FARAMA = {"ale_py", "gymnasium_robotics", "highway_env", "minigrid", "miniworld", "mpe2", "shimmy"}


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
    trusted = os.environ.get(TRUSTED_VARIABLE, "").replace(",", " ").split()
    if module not in _FARAMA and module not in trusted:
        if not _typed(key, value):
            raise InputError(
                f"{key}={value}: this would run the Python module '{module}', which a file may not ask "
                f"for. If you trust it, give {key} on the command line or set {TRUSTED_VARIABLE}={module}."
            )
        # Worker processes get their settings from a file, but inherit the environment.
        os.environ[TRUSTED_VARIABLE] = ",".join([*trusted, module])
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


def _typed(key: str, value: str) -> bool:
    overrides = (argument.removeprefix("--set=").lstrip("+") for argument in sys.argv[1:])
    words = (re.split(r"[=,'\"\[\] ]", override) for override in overrides)
    return any(first == key and value in rest for first, *rest in words)
