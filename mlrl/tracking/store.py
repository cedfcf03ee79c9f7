"""Opens an MLflow store: the local SQLite database, or any other by its URI."""

import hashlib
import os
import re
import socket
import sqlite3
from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock

from mlrl.core.errors import MlrlError
from mlrl.tracking.settings import DATABASE
from mlrl.utils.files import write_bytes
from mlrl.utils.redaction import redact

ARTIFACTS = "mlflow-artifacts"
_ARTIFACT_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
)


class Store:
    """An open MLflow store. Constructing it imports MLflow, and may create the database."""

    def __init__(self, root: Path, address: str | None = None) -> None:
        """Without an `address`, open the local store in `root`."""
        load_mlflow()
        from mlflow import MlflowClient
        from sqlalchemy import make_url

        self.root = root.resolve()
        self.uri = address or _sqlite_uri(self.root / DATABASE)
        self.artifacts = (self.root / ARTIFACTS).as_uri()
        self.origin = "." if address is None else _origin(self.root)
        """Identifies the runs made under this root. The local store has no others, even if it moves."""
        if self.uri.startswith("sqlite") and (database := make_url(self.uri).database):
            _create(Path(database).resolve(), self.artifacts)
        if address is None:
            _update_artifact_paths(self.root / DATABASE, self.artifacts)
        self.client = MlflowClient(self.uri, self.uri)

    def experiment_id(self, name: str) -> str:
        """The id of the experiment with this name, which is created if there is none."""
        from mlflow import MlflowException

        experiment = self.client.get_experiment_by_name(name)
        if experiment is None:
            served = self.uri.startswith(("http", "databricks"))
            try:
                return self.client.create_experiment(name, None if served else self.artifacts)
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
                return self.experiment_id(name)
        if experiment.lifecycle_stage == "deleted":
            raise MlrlError(
                f"the experiment '{name}' was deleted; choose another with tracking.experiment, or restore it"
            )
        return experiment.experiment_id


def runs_page(server: str, experiment_id: str) -> str:
    """The link to an experiment's runs. Without the query, MLflow opens its GenAI view and shows none."""
    return f"{server.rstrip('/')}/#/experiments/{experiment_id}/runs?workflowType=machine_learning"


def describe_error(error: BaseException) -> str:
    """The root cause of an error, on one line and without secrets."""
    while not isinstance(error, MlrlError) and (cause := error.__cause__ or error.__context__):
        error = cause
    return redact(" ".join(str(error).split()) or type(error).__name__)[:400].rstrip(".")


def load_mlflow(timeout: int = 30) -> None:
    """Import MLflow with telemetry off, and with requests that time out after `timeout` seconds."""
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # MLflow models are read with ONNX Runtime.
    os.environ["MLFLOW_DISABLE_AGENT_HINT"] = "1"
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")
    # MLflow's own retries make one call to a dead server last four minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", str(timeout))
    os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"
    import_module("mlflow")


def _sqlite_uri(path: Path) -> str:
    """Escape only what would be misread, since older MLflow creates the folders without unescaping them."""
    return "sqlite:///" + re.sub(r"\?|%(?=[0-9A-Fa-f]{2})", lambda found: quote(found[0]), path.as_posix())


def _origin(root: Path) -> str:
    return hashlib.sha256(os.fsencode(f"{socket.gethostname()}:{root}")).hexdigest()[:16]


def _create(path: Path, artifacts: str) -> None:
    """Create the database under a lock and a temporary name.

    MLflow's migration is not safe against a second process, or against being killed halfway.
    """
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
    from sqlalchemy import Engine, event

    def skip_flushes(connection: sqlite3.Connection, _record: Any) -> None:
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("PRAGMA journal_mode = MEMORY")

    def exists() -> bool:
        return path.exists() and path.stat().st_size > 0

    if exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(f".{path.name}.lock")):
        if exists():
            return
        draft = path.with_name(f".{path.name}.partial")
        draft.unlink(missing_ok=True)
        event.listen(Engine, "connect", skip_flushes)
        try:
            SqlAlchemyStore(_sqlite_uri(draft), artifacts).engine.dispose()
            write_bytes(path, draft.read_bytes())
        finally:
            event.remove(Engine, "connect", skip_flushes)
            with suppress(OSError):
                draft.unlink()


def _update_artifact_paths(path: Path, artifacts: str) -> None:
    """Update the absolute artifact paths after the folder has moved. MLflow has no call for this."""
    with closing(sqlite3.connect(path, timeout=30)) as database, database:
        stale = database.execute(
            "SELECT DISTINCT artifact_location FROM experiments"
            " WHERE artifact_location LIKE ? AND artifact_location != ?",
            (f"file:%/{ARTIFACTS}", artifacts),
        )
        for (old,) in stale.fetchall():
            for table, column in _ARTIFACT_COLUMNS:
                database.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)"
                    f" WHERE instr({column}, :old) = 1",
                    {"old": old, "new": artifacts},
                )
