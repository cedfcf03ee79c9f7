"""The `tracking` settings."""

import os
import sys
from dataclasses import asdict, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from mlrl.core.settings import BadKey, settings
from mlrl.utils.redaction import redact, redact_config, without_secrets

DATABASE = "mlflow.db"
"""The file name of the local store, in the folder that holds the runs."""


PARENT = "mlflow.parentRunId"
"""The tag by which MLflow nests runs."""


def _default_experiment() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or "mlrl"


@settings
class TrackingSettings:
    name: Literal["mlflow", "none"] = "mlflow"
    """`none` writes only the run folder, which `mlrl sync` can upload later."""
    uri: str | None = field(default=None, repr=False)
    """An MLflow server or database. Defaults to MLFLOW_TRACKING_URI, then to mlflow.db in `run.root`."""
    experiment: Annotated[str, Field(min_length=1, max_length=256)] = field(
        default_factory=_default_experiment
    )
    """The MLflow experiment that holds the run. MLFLOW_EXPERIMENT_NAME changes the default."""
    tags: dict[str, str | bool | int | float] = field(default_factory=dict)
    """Your own MLflow tags. The runs of a multirun or sweep get them too."""
    note: Annotated[str, Field(max_length=4000)] | None = None
    """The run's description in MLflow."""
    save_diff: bool = False
    """Save your project's uncommitted changes in the run folder. They are never uploaded."""

    def __post_init__(self) -> None:
        if self.uri and "://" not in self.uri and self.uri != "databricks":
            raise BadKey("uri", "should be a URI, such as http://localhost:5000 or sqlite:///runs.db")

    def address(self) -> str | None:
        """The URI to connect to, with its secrets, or None for the local store.

        A saved config has no secrets, so MLFLOW_TRACKING_URI is used if it names the same server.
        """
        environment_uri = os.environ.get("MLFLOW_TRACKING_URI") or None
        if not self.uri or (environment_uri and without_secrets(environment_uri) == self.uri):
            return environment_uri
        return self.uri

    def place(self, root: Path) -> str:
        """Where runs are tracked, without secrets, for messages."""
        return without_secrets(self.address() or str(root / DATABASE))

    def as_data(self) -> dict[str, Any]:
        uri = self.uri and without_secrets(self.uri)
        tags = redact_config({"kwargs": self.tags})["kwargs"]
        return asdict(self) | {"uri": uri, "tags": tags, "note": self.note and redact(self.note)}

    def under_active_run(self) -> "TrackingSettings":
        """Settings that nest a run under the program's own `mlflow.start_run()`, if one is open.

        A `uri` that names another store, or an `experiment` that was set, is still obeyed.
        """
        mlflow = sys.modules.get("mlflow")
        if self.name == "none" or not (mlflow and (run := mlflow.active_run())):
            return self
        uri = mlflow.get_tracking_uri()
        if self.uri and without_secrets(self.uri) != without_secrets(uri):
            return self
        chosen = self.experiment != _default_experiment()
        return replace(
            self,
            uri=uri if "://" in uri or uri == "databricks" else Path(uri).resolve().as_uri(),
            experiment=self.experiment if chosen else mlflow.get_experiment(run.info.experiment_id).name,
            tags=self.tags | {PARENT: run.info.run_id},
        )
