"""Keeps the computer from going to sleep automatically during training. The screen can still turn off."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


@contextmanager
def keep_awake() -> Iterator[None]:
    """Errors from the operating system are ignored, because they must not end a run."""
    request = ExitStack()
    with suppress(Exception):
        from wakepy import keep

        request.enter_context(keep.running(on_fail="pass"))
    try:
        yield
    finally:
        with suppress(Exception):
            request.close()
