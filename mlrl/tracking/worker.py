"""The process that talks to MLflow, so that training never waits for it.

It reads JSON lines on standard input: the settings, then requests to follow or finish a folder. The end of
that input, whether the uploader closed it or was killed, finishes every folder. It answers with JSON lines
that hold a `problem`, a `link` or `done`.
"""

import json
import os
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, BinaryIO, TextIO

from mlrl.core.errors import InputError
from mlrl.runs.folder import RunFolder
from mlrl.tracking.mirror import Mirror
from mlrl.tracking.settings import TrackingSettings
from mlrl.tracking.store import Store, describe_error, load_mlflow, runs_page
from mlrl.tracking.sync import close_abandoned
from mlrl.utils.processes import take_input
from mlrl.utils.redaction import without_secrets

_POLL_SECONDS = 2
_REQUEST_SECONDS = 5
_STALL_SECONDS = 10
"""How long a server or remote database may hold up the end without progress."""
_LOCAL_STALL_SECONDS = 120
"""The same for work on this machine: imports, and creating or waiting for an SQLite store."""


class Helper:
    def __init__(self, requests: BinaryIO, answers: TextIO) -> None:
        setup = json.loads(requests.readline())
        self._settings = TrackingSettings(**setup["settings"])
        self._root = Path(setup["root"])
        self._answers = answers
        self._requests: SimpleQueue[dict[str, Any] | None] = SimpleQueue()
        self._closed = threading.Event()
        self._progress = threading.Event()
        self._patience = _LOCAL_STALL_SECONDS
        self._store: Store | None = None
        self._experiment_id = ""
        self._running: dict[Path, bool] = {}
        """The folders that still need an upload, in order, and whether each is still being written."""
        self._parents: dict[Path, Path] = {}
        self._mirrors: dict[Path, Mirror] = {}
        self._complete = True
        threading.Thread(target=self._listen, args=(requests,), daemon=True).start()

    def run(self) -> None:
        load_mlflow(_REQUEST_SECONDS)
        import_module(
            "mlrl.tracking.learning_curve"
        )  # Now, while the run trains, and not when the user waits.
        if not (self._settings.address() or "sqlite").startswith("sqlite"):
            self._patience = _STALL_SECONDS
        self._progress.set()
        last = False
        while not last:
            last = self._take_requests()
            try:
                self._upload_all()
            except Exception as error:  # MLflow lets through whatever its drivers and transports raise.
                self._answer(problem=describe_error(error))
                if self._closed.is_set():
                    return
                self._closed.wait(_POLL_SECONDS)
        self._answer(done=self._complete)

    def _listen(self, requests: BinaryIO) -> None:
        """Keep the pipe drained, and once it closes, end the process if a call never returns."""
        for line in requests:
            if line.endswith(b"\n"):
                self._requests.put(json.loads(line))
        self._requests.put(None)
        self._closed.set()
        while self._progress.wait(self._patience):
            self._progress.clear()
        self._answer(problem="it stopped answering")
        os._exit(1)

    def _take_requests(self) -> bool:
        """Wait a while for requests, and apply all that came. True when no more can come."""
        with suppress(Empty):
            request = self._requests.get(timeout=_POLL_SECONDS)
            while request is not None:
                folder = Path(request["folder"])
                self._running[folder] = request["running"]
                if request["parent"]:
                    self._parents[folder] = Path(request["parent"])
                request = self._requests.get_nowait()
            self._running = dict.fromkeys(self._running, False)
            return True
        return False

    def _upload_all(self) -> None:
        store = self._store or self._connect()
        for folder in list(self._running):
            # To the back of the line, so that a folder that MLflow refuses cannot starve the others.
            running = self._running[folder] = self._running.pop(folder)
            try:
                if RunFolder(folder).exists() and RunFolder(folder).config_path.exists():
                    self._mirror(store, folder).upload(running)
            except InputError as error:
                self._answer(problem=describe_error(error))
                self._complete &= running
            if not running:
                del self._running[folder]
                self._parents.pop(folder, None)
                self._mirrors.pop(folder, None)
            self._progress.set()

    def _connect(self) -> Store:
        store = Store(self._root, self._settings.address())
        self._experiment_id = store.experiment_id(self._settings.experiment)
        if store.uri.startswith("http"):
            self._answer(link=runs_page(without_secrets(store.uri), self._experiment_id))
        close_abandoned(store, [self._experiment_id])
        self._store = store
        return store

    def _mirror(self, store: Store, folder: Path) -> Mirror:
        if folder not in self._mirrors:
            parent = self._mirror(store, self._parents[folder]) if folder in self._parents else None
            self._mirrors[folder] = Mirror(
                store, self._experiment_id, folder, parent, on_progress=self._progress.set
            )
        return self._mirrors[folder]

    def _answer(self, **answer: Any) -> None:
        with suppress(OSError):  # The uploader may be dead.
            print(json.dumps(answer), file=self._answers, flush=True)


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout, sys.stderr
    Helper(take_input(), answers).run()
    os._exit(0)  # Nothing is buffered, and unloading MLflow would keep the user waiting.
