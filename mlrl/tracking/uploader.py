"""Passes run folders to a worker process, which uploads them. Nothing here imports MLflow."""

import json
import logging
import os
import subprocess
import threading
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

from mlrl.core.events import Ended, Event, Started
from mlrl.runs.pending import DeferredListener
from mlrl.tracking.settings import TrackingSettings
from mlrl.utils.processes import close_inputs, start_module
from mlrl.utils.shell import command_line

log = logging.getLogger("mlrl")


class Uploader:
    """A context manager that mirrors folders into MLflow. Only closing it blocks.

    An MLflow error never raises: it is logged once, and the upload is retried until the uploader closes.
    With `tracking=none` it does nothing. `root` holds the local store.
    """

    def __init__(self, settings: TrackingSettings, root: Path) -> None:
        self._settings = settings
        self._root = root
        self._worker: subprocess.Popen[bytes] | None = None
        self._reader = threading.Thread(target=self._read_replies, name="mlrl-uploader", daemon=True)
        self._first: Path | None = None
        """The first folder requested, or its parent. This is the folder to give to `mlrl sync`."""
        self._warned = False
        self._link: str | None = None
        """The experiment's page, once an MLflow server has answered. The local store has none."""
        self.complete = False
        """Whether everything had been uploaded when the uploader closed."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def prepared(self) -> Self:
        """Start the worker, which is slow to import MLflow. It writes nothing until it gets a folder."""
        if self._settings.name != "none":
            with suppress(OSError):  # The first request tries again, and reports it.
                self._start_worker()
        return self

    def follow(self, folder: Path, parent: Path | None = None) -> None:
        """Show a folder as running, and upload its metrics as they are written. It need not exist yet."""
        self._request(folder, parent, running=True)

    def finish(self, folder: Path, parent: Path | None = None) -> None:
        """Upload the rest of a folder, followed or not. Without a summary.json it counts as killed."""
        self._request(folder, parent, running=False)

    def close(self) -> None:
        """Finish all folders, and wait for as long as the upload makes progress."""
        if self._worker is None:
            return
        if self._first is None:
            with self._worker as unused:
                unused.kill()
            self._worker = None
            return
        close_inputs([self._worker])
        self._worker.wait()
        self._reader.join()
        if not self.complete:
            self._warn(f"the upload worker ended with status {self._worker.returncode}")

    @property
    def hint(self) -> str | None:
        """After closing, a link or command that shows the runs, or the command that uploads them."""
        if self._first is None:
            return None
        if not self.complete:
            return command_line("mlrl", "sync", str(self._first))
        if self._settings.address():
            place = self._settings.place(self._root)
            return self._link or command_line("mlflow", "ui", "--backend-store-uri", place)
        default = self._root.resolve() == Path("outputs").resolve()
        return "mlrl ui" if default else command_line("mlrl", "ui", "--root", str(self._root))

    def _request(self, folder: Path, parent: Path | None, running: bool) -> None:
        if self._settings.name == "none":
            return
        try:
            if self._first is None:
                self._first = parent or folder
                self._start()
            self._send(folder=str(folder.resolve()), parent=parent and str(parent.resolve()), running=running)
        except OSError as error:
            self._warn(f"the upload worker is not running ({error})")

    def _start_worker(self) -> None:
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        self._worker = self._worker or start_module("mlrl.tracking.worker", subprocess.DEVNULL, environment)

    def _start(self) -> None:
        self._start_worker()
        self._reader.start()
        # The URI may hold a password, which a command line would show to every user of the machine.
        self._send(settings=asdict(self._settings), root=str(self._root.resolve()))

    def _send(self, **request: Any) -> None:
        if self._worker and self._worker.stdin:
            self._worker.stdin.write(json.dumps(request).encode() + b"\n")
            self._worker.stdin.flush()

    def _read_replies(self) -> None:
        assert self._worker and self._worker.stdout
        with self._worker.stdout as replies:
            for reply in map(json.loads, replies):
                self._link = reply.get("link", self._link)
                self.complete = reply.get("done", False)
                if "problem" in reply:
                    self._warn(reply["problem"])

    def _warn(self, problem: str) -> None:
        if not self._warned:
            self._warned = True
            log.warning(
                "Could not upload to %s: %s. Training is not affected, and `%s` uploads what is missing.",
                self._settings.place(self._root),
                problem,
                command_line("mlrl", "sync", str(self._first)),
            )


class MLflowListener(Uploader, DeferredListener):
    """Uploads one run. After `Ended`, summary.json has `mlflow_run_id` if MLflow was reachable."""

    def __call__(self, event: Event) -> None:
        if isinstance(event, Started):
            self.follow(event.folder)
        elif isinstance(event, Ended):
            self.close()
