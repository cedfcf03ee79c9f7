"""The main module of a local worker process.

It reads jobs and answers as JSON lines from standard input, and writes its messages to standard output.
When the input closes, for example because the driver was killed, it saves its run and exits.
"""

import _thread
import gc
import json
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from mlrl.search.workers.execution import execute
from mlrl.search.workers.messages import INTERRUPTED, JobResult, ProgressReport, decode, encode
from mlrl.utils.processes import take_input

_GRACE_SECONDS = 60
"""How long a run may take to save once the driver is gone."""


class Worker:
    def __init__(self) -> None:
        # The pipes get private descriptors, so that neither a print nor a game's process can touch them.
        self._input, self._output = take_input(), os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        self._jobs: SimpleQueue[Any] = SimpleQueue()
        self._answers: SimpleQueue[str | None] = SimpleQueue()

    def serve(self) -> None:
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is handled only during a run.
        threading.Thread(target=self._read_input, daemon=True).start()
        gc.freeze()  # The collection after each job then skips the objects that imports created.
        while (job := self._jobs.get()) and self._driver_is_alive():
            self._send(execute(job, self._send_report))
            gc.collect()

    def _driver_is_alive(self) -> bool:
        """If the driver died while this process started, another sweep may own the job's folder by now."""
        with suppress(OSError):
            return os.write(self._output.fileno(), b"\n") > 0
        return False

    def _read_input(self) -> None:
        for line in self._input:
            if line.endswith(b"\n"):
                message = json.loads(line)
                if isinstance(message, dict):
                    self._jobs.put(decode(message))
                else:
                    self._answers.put(message)
        self._jobs.put(None)
        self._answers.put(INTERRUPTED)
        _thread.interrupt_main()
        time.sleep(_GRACE_SECONDS)
        os._exit(1)

    def _send_report(self, report: ProgressReport) -> str | None:
        self._send(report)
        return self._answers.get()

    def _send(self, message: ProgressReport | JobResult) -> None:
        with suppress(OSError):
            self._output.write(json.dumps(encode(message)).encode() + b"\n")
            self._output.flush()


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("mlrl").setLevel(logging.INFO)
    Worker().serve()
    sys.stdout.flush()
    os._exit(0)  # Unloading torch would keep the user waiting.
