"""Reads and writes Unity's `.demo` files, the demonstrations for behavioral cloning and GAIL.

The names below are imported on first use, so that importing `mlrl.demos.settings` does not load protobuf.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlrl.demos.demonstration import Demonstration
    from mlrl.demos.experience import load_experience
    from mlrl.demos.reader import read_demo
    from mlrl.demos.writer import DemoWriter

_MODULES = {
    "DemoWriter": "writer",
    "Demonstration": "demonstration",
    "load_experience": "experience",
    "read_demo": "reader",
}
__all__ = ["DemoWriter", "Demonstration", "load_experience", "read_demo"]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
