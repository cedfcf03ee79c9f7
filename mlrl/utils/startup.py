"""Shortens the imports at the start of a process."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_MODULES = 100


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
