"""The `tracking` settings."""

import os
from dataclasses import asdict, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from mlrl.core.settings import BadKey, settings
from mlrl.utils.redaction import without_secrets

DATABASE = "mlflow.db"
"""The file name of the local store, in the folder that holds the runs."""


@settings
class TrackingSettings:
    name: Literal["mlflow", "none"] = "mlflow"
    """`none` writes only the run folder, which `mlrl sync` can upload later."""
    uri: str | None = field(default=None, repr=False)
    """An MLflow server or database. Defaults to MLFLOW_TRACKING_URI, then to mlflow.db in `run.root`."""
    experiment: Annotated[str, Field(min_length=1, max_length=256)] = "mlrl"
    """The MLflow experiment that holds the run."""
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
        return asdict(self) | {"uri": uri}
