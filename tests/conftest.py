import gc
import logging
import os
from pathlib import Path

import pytest

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.pop("MLFLOW_EXPERIMENT_NAME", None)
os.environ.pop("DBUS_SESSION_BUS_ADDRESS", None)  # No test asks a Linux desktop to stay awake.

UNITY_FILES = Path(__file__).resolve().parents[2] / "shared" / "unity-files"


def pytest_configure():
    """At its default threshold, the garbage collector takes a tenth of the tests' time."""
    gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()  # What has been imported never dies.


@pytest.fixture(scope="session")
def unity_files():
    """Real Unity files, which live beside the repository. CI must have them; a plain clone skips."""
    if not UNITY_FILES.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{UNITY_FILES} is missing")
    return UNITY_FILES


@pytest.fixture(autouse=True)
def _own_folder_and_logger(tmp_path, monkeypatch):
    """Every test runs in an empty folder, and undoes what a command did to the logger."""
    monkeypatch.chdir(tmp_path)
    logger = logging.getLogger("mlrl")
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(logger, "propagate", True)
    logger.setLevel(logging.INFO)
