"""Serves MLflow's UI for the local store. It runs in this process, so no server is left behind."""

import os
import socket
import warnings
from collections.abc import Callable
from pathlib import Path

from mlrl.core.errors import InputError
from mlrl.tracking.settings import DATABASE
from mlrl.tracking.store import Store, describe_error, runs_page
from mlrl.tracking.sync import close_abandoned

_HOST = "127.0.0.1"


def serve(root: Path, port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` gets the link to the latest runs once it works."""
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        raise InputError(f"cannot listen on port {port}: {reason}. Choose another with --port.") from None
    with listener:
        try:
            store = Store(root)
            experiments = [each.experiment_id for each in store.client.search_experiments()]
            close_abandoned(store, experiments)
            experiment = _latest_experiment(store, experiments)
        except Exception as error:  # MLflow lets through whatever SQLite and its migrations raise.
            raise InputError(f"{root / DATABASE} cannot be opened: {describe_error(error)}") from None
        _configure(store)
        import uvicorn

        with warnings.catch_warnings(action="ignore"):  # MLflow uses deprecated parts of Starlette.
            from mlflow.server.fastapi_app import app

        announce(runs_page(f"http://{_HOST}:{listener.getsockname()[1]}", experiment))
        uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2)).run([listener])


def _latest_experiment(store: Store, experiments: list[str]) -> str:
    latest = store.client.search_runs(experiments, max_results=1)
    return latest[0].info.experiment_id if latest else experiments[0]


def _configure(store: Store) -> None:
    """Set the variables that `mlflow ui` would, with job runners and the remote model catalog off."""
    from mlflow.server import constants

    os.environ.pop("MLFLOW_TRACKING_URI", None)
    os.environ.update(
        {
            constants.BACKEND_STORE_URI_ENV_VAR: store.uri,
            constants.REGISTRY_STORE_URI_ENV_VAR: store.uri,
            constants.ARTIFACT_ROOT_ENV_VAR: "mlflow-artifacts:/",
            constants.ARTIFACTS_DESTINATION_ENV_VAR: store.artifacts,
            constants.SERVE_ARTIFACTS_ENV_VAR: "true",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            "MLFLOW_MODEL_CATALOG_URI": "",
        }
    )
