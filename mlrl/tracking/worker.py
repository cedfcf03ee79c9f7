"""The worker process that calls MLflow, so that training never waits for it.

It reads JSON lines on standard input: first the settings, then requests to follow or finish a folder.
When the input ends, even because the trainer was killed, it finishes every folder. Its replies are JSON
lines with a `problem`, a `link` or `done`.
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
from mlrl.utils.imports import without_garbage_collection
from mlrl.utils.processes import take_input
from mlrl.utils.redaction import without_secrets

_NEEDED_LATER = (
    "mlflow.store.tracking.sqlalchemy_store",
    "mlflow.pyfunc",
    "matplotlib.backends.backend_agg",
    "mlrl.tracking.learning_curve",
    "onnxruntime",
)
_POLL_SECONDS = 2
_REQUEST_SECONDS = 5
_STALL_SECONDS = 10
"""How long to wait for a server or remote database that makes no progress, once the input has ended."""
_LOCAL_STALL_SECONDS = 120
"""The same limit for local work: imports, and creating or waiting for an SQLite store."""


class UploadWorker:
    def __init__(self, requests: BinaryIO, replies: TextIO) -> None:
        setup = json.loads(requests.readline())
        self._settings = TrackingSettings(**setup["settings"])
        self._root = Path(setup["root"])
        self._replies = replies
        self._requests: SimpleQueue[dict[str, Any] | None] = SimpleQueue()
        self._closed = threading.Event()
        self._progress = threading.Event()
        self._stall_seconds = _LOCAL_STALL_SECONDS
        self._store: Store | None = None
        self._experiment_id = ""
        self._running: dict[Path, bool] = {}
        """The folders that still need an upload, in order, and whether each is still being written."""
        self._parents: dict[Path, Path] = {}
        self._mirrors: dict[Path, Mirror] = {}
        self._complete = True
        threading.Thread(target=self._read_requests, args=(requests,), daemon=True).start()

    def run(self) -> None:
        if not (self._settings.address() or "sqlite").startswith("sqlite"):
            self._stall_seconds = _STALL_SECONDS
        self._progress.set()
        last = False
        while not last:
            last = self._take_requests()
            try:
                self._upload_all()
            except Exception as error:  # MLflow lets through whatever its drivers and transports raise.
                self._reply(problem=describe_error(error))
                if self._closed.is_set():
                    return
                self._closed.wait(_POLL_SECONDS)
        self._reply(done=self._complete)

    def _read_requests(self, requests: BinaryIO) -> None:
        """Queue the requests. Once the input ends, exit the process if an MLflow call hangs."""
        for line in requests:
            if line.endswith(b"\n"):
                self._requests.put(json.loads(line))
        self._requests.put(None)
        self._closed.set()
        while self._progress.wait(self._stall_seconds):
            self._progress.clear()
        self._reply(problem="it stopped answering")
        os._exit(1)

    def _take_requests(self) -> bool:
        """Wait briefly for requests, and apply all that arrived. Returns whether the input has ended."""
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
            # Move it to the end, so that a folder that MLflow refuses cannot starve the others.
            running = self._running[folder] = self._running.pop(folder)
            try:
                if RunFolder(folder).exists() and RunFolder(folder).config_path.exists():
                    self._mirror(store, folder).upload(running)
            except InputError as error:
                self._reply(problem=describe_error(error))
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
            self._reply(link=runs_page(without_secrets(store.uri), self._experiment_id))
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

    def _reply(self, **reply: Any) -> None:
        with suppress(OSError):  # The uploader may be dead.
            print(json.dumps(reply), file=self._replies, flush=True)


def _import_ahead() -> None:
    """Load what uploads need while the trainer starts, so that the end of a run does not wait for it."""
    with without_garbage_collection():
        load_mlflow(_REQUEST_SECONDS)
        for module in _NEEDED_LATER:
            import_module(module)


if __name__ == "__main__":
    requests, replies, sys.stdout = take_input(), sys.stdout, sys.stderr
    _import_ahead()
    UploadWorker(requests, replies).run()
    os._exit(0)  # Nothing is buffered, and unloading MLflow would keep the user waiting.
