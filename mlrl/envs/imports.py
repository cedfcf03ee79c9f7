"""Ids of the form `module:Id`, whose module registers the game when it is imported.

Importing runs code, and an id may come from somebody else's config file. So a module is imported only if
it is one of the Farama Foundation's game packages, or if the person running the command named it.
"""

import importlib
import os
import re
import sys

from mlrl.core.errors import InputError

TRUSTED_VARIABLE = "MLRL_TRUSTED_MODULES"
_FARAMA = {"ale_py", "gymnasium_robotics", "highway_env", "minigrid", "miniworld", "mpe2", "shimmy"}


def import_games(full_id: str) -> str:
    """Import the module that an id names, if any, and return the rest of the id."""
    module, _, game = full_id.rpartition(":")
    if not module or module in sys.modules:
        return game
    trusted = os.environ.get(TRUSTED_VARIABLE, "").replace(",", " ").split()
    if module not in _FARAMA and module not in trusted:
        if not _typed(full_id):
            raise InputError(
                f"env.id={full_id}: this would run the Python module '{module}', which a file may not ask "
                f"for. If you trust it, give env.id on the command line or set {TRUSTED_VARIABLE}={module}."
            )
        # Worker processes get their settings from a file, but inherit the environment.
        os.environ[TRUSTED_VARIABLE] = ",".join([*trusted, module])
    try:
        importlib.import_module(module)
    except (ImportError, TypeError) as error:  # TypeError is for a relative name.
        raise InputError(
            f"env.id={full_id}: cannot import '{module}' ({error}). "
            "Install it, or add its folder to PYTHONPATH."
        ) from None
    return game


def _typed(full_id: str) -> bool:
    overrides = (re.split("[=,'\"]", argument.lstrip("+")) for argument in sys.argv[1:])
    return any(key == "env.id" and full_id in values for key, *values in overrides)
