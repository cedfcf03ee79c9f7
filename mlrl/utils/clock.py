"""A clock that stands still while the computer sleeps, or while this process is stopped.

Windows' own clocks run on through a sleep, and every system's do through Ctrl-Z. So a thread looks at the
time once a second, and a long gap between two looks, in which the process did no work, is left out.
"""

import math
import threading
from time import perf_counter, process_time, sleep

_LOOK_SECONDS = 1.0
_SHORTEST_SLEEP = 5.0
"""A shorter gap may be a busy machine's doing."""


class AwakeClock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._state = (-math.inf, 0.0)
        """The time of the last look and the seconds slept before it, in one value that needs no lock."""
        self._worked = 0.0

    def seconds(self) -> float:
        """Only the difference between two readings has a meaning."""
        (looked, slept), now = self._state, perf_counter()
        return now - slept if now - looked < _SHORTEST_SLEEP else self._look()

    def _look(self) -> float:
        with self._lock:
            (looked, slept), now, worked = self._state, perf_counter(), process_time()
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._watch, name="mlrl-clock", daemon=True)
                self._thread.start()
            # A long call that keeps the interpreter to itself makes a gap too, but one full of work.
            elif (idle := now - looked - (worked - self._worked)) > _SHORTEST_SLEEP:
                slept += idle
            self._state, self._worked = (now, slept), worked
            return now - slept

    def _watch(self) -> None:
        while True:
            sleep(_LOOK_SECONDS)
            self._look()


awake_seconds = AwakeClock().seconds
