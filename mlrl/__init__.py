"""Train, evaluate, tune and compare game agents.

The names below are imported on first use, so that `import mlrl` does not load torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from mlrl.api.dataframes import load_metrics, load_runs
    from mlrl.api.records import Snapshot, Status, Tested
    from mlrl.api.trainer import Trainer
    from mlrl.config.registries import register
    from mlrl.core.errors import InputError, MlrlError
    from mlrl.core.events import Ended, Evaluated, Started, Stop

_HOMES = {
    "register": "config.registries",
    "Trainer": "api.trainer",
    **dict.fromkeys(("load_metrics", "load_runs"), "api.dataframes"),
    **dict.fromkeys(("Snapshot", "Status", "Tested"), "api.records"),
    **dict.fromkeys(("InputError", "MlrlError"), "core.errors"),
    **dict.fromkeys(("Ended", "Evaluated", "Started", "Stop"), "core.events"),
}
__all__ = [
    "Ended",
    "Evaluated",
    "InputError",
    "MlrlError",
    "Snapshot",
    "Started",
    "Status",
    "Stop",
    "Tested",
    "Trainer",
    "load_metrics",
    "load_runs",
    "register",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mlrl' has no attribute '{name}'")
    return getattr(import_module(f"mlrl.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
