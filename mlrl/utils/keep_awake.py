"""Asks the computer not to go to sleep by itself while it trains. The screen may still go dark."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class Vigil:
    """A thread does the asking, once training has lasted a while, so no answer can delay or fail a run.

    It lets go at its first look after a whole spell without training. Many short blocks so count as one.
    """

    def __init__(self, look_seconds: float = 10.0) -> None:
        self._look_seconds = look_seconds
        self._lock = threading.Lock()
        self._blocks = 0
        self._recent = False
        self._thread: threading.Thread | None = None

    @contextmanager
    def kept(self) -> Iterator[None]:
        with self._lock:
            self._blocks += 1
            if self._thread is None:
                self._thread = threading.Thread(target=self._watch, name="mlrl-awake", daemon=True)
                self._thread.start()
        try:
            yield
        finally:
            with self._lock:
                self._blocks -= 1
                self._recent = True

    def _watch(self) -> None:
        if self._still_needed():
            with suppress(Exception):  # `_thread` then stays set, so a system that fails is asked once.
                from wakepy import keep

                with keep.running(on_fail="pass"):
                    while self._still_needed():
                        pass

    def _still_needed(self) -> bool:
        time.sleep(self._look_seconds)
        with self._lock:
            if not (self._blocks or self._recent):
                self._thread = None
            self._recent = False
            return self._thread is not None


keep_awake = Vigil().kept
