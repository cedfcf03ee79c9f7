"""Asks the computer not to go to sleep by itself while it trains. The screen may still go dark."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_LOOK_SECONDS = 10.0


class Vigil:
    """A thread does the asking, once training has lasted a while, so no answer can delay or fail a run.

    It lets go at its first look after a whole spell without training. Many short blocks so count as one.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._blocks = 0
        self._recent = self._watching = False

    @contextmanager
    def kept(self) -> Iterator[None]:
        with self._lock:
            self._blocks += 1
            if not self._watching:
                self._watching = True
                threading.Thread(target=self._watch, name="mlrl-awake", daemon=True).start()
        try:
            yield
        finally:
            with self._lock:
                self._blocks -= 1
                self._recent = True

    def _watch(self) -> None:
        if self._still_needed():
            with suppress(Exception):  # `_watching` then stays set, so a system that fails is asked once.
                from wakepy import keep

                with keep.running(on_fail="pass"):
                    while self._still_needed():
                        pass

    def _still_needed(self) -> bool:
        time.sleep(_LOOK_SECONDS)
        with self._lock:
            self._watching, self._recent = bool(self._blocks or self._recent), False
            return self._watching


keep_awake = Vigil().kept
