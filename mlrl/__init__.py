"""Train, evaluate, tune and compare game agents.

The names below are imported on first use, so that `import mlrl` does not load torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from mlrl.api.extension import register as register
    from mlrl.api.records import Snapshot as Snapshot
    from mlrl.api.records import Status as Status
    from mlrl.api.records import Tested as Tested
    from mlrl.api.trainer import Trainer as Trainer
    from mlrl.core.errors import InputError as InputError
    from mlrl.core.errors import MlrlError as MlrlError
    from mlrl.core.events import Ended as Ended
    from mlrl.core.events import Evaluated as Evaluated
    from mlrl.core.events import Started as Started
    from mlrl.core.events import Stop as Stop

_HOMES = {
    "register": "api.extension",
    "Trainer": "api.trainer",
    **dict.fromkeys(("Snapshot", "Status", "Tested"), "api.records"),
    **dict.fromkeys(("InputError", "MlrlError"), "core.errors"),
    **dict.fromkeys(("Ended", "Evaluated", "Started", "Stop"), "core.events"),
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mlrl' has no attribute '{name}'")
    return getattr(import_module(f"mlrl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
