"""Logs a run's policies as MLflow models of the ONNX flavor, which load without running any code."""

import hashlib
import platform
import re
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import yaml

from mlrl.runs.folder import RunFolder
from mlrl.runs.records import RunSummary

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run
    from mlflow.models import Model, ModelSignature

_NAME, _FILE = "model", "model.onnx"
_PROVIDERS = ["CPUExecutionProvider"]


def log_models(client: "MlflowClient", run: "Run", folder: RunFolder, summary: RunSummary) -> dict[str, str]:
    """Log each policy that MLflow lacks, and return the tags that record them.

    The first behavior's is named `model`. A policy that changes after a resume becomes another logged model
    of the same name, so a version in the registry stays as it was.
    """
    tags = {}
    for behavior, result in summary.behaviors.items():
        if not (result.model and (path := folder.model(behavior)).is_file()):
            continue
        name = (
            _NAME if behavior == summary.default_behavior else re.sub(r"[^\w-]", "_", f"{_NAME}-{behavior}")
        )
        content = path.read_bytes()
        digest = tags[f"mlrl.{name}"] = hashlib.sha256(content).hexdigest()[:16]
        if run.data.tags.get(f"mlrl.{name}") != digest:
            _log_model(client, run, name, content, result.steps)
    return tags


def delete_unregistered_models(client: "MlflowClient", run: "Run") -> None:
    run_id = run.info.run_id
    outputs = client.get_run(run_id).outputs
    if outputs and outputs.model_outputs and not client.search_model_versions(f"run_id = '{run_id}'"):
        for model in client.search_logged_models([run.info.experiment_id], f"source_run_id = '{run_id}'"):
            client.delete_logged_model(model.model_id)


def _log_model(client: "MlflowClient", run: "Run", name: str, content: bytes, step: int) -> None:
    from mlflow import MlflowException
    from mlflow.entities import LoggedModelOutput
    from mlflow.models import Model

    if (signature := _signature(content)) is None:
        return
    run_id = run.info.run_id
    try:
        model_id = client.create_logged_model(run.info.experiment_id, name, source_run_id=run_id).model_id
    except MlflowException as error:
        if error.error_code == "ENDPOINT_NOT_FOUND":  # An MLflow 2 server, which still gets everything else.
            return
        raise
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        _save(Model(run_id=run_id, model_id=model_id, signature=signature), content, Path(scratch))
        client.log_model_artifacts(model_id, scratch)
    client.log_outputs(run_id, [LoggedModelOutput(model_id, step)])
    client.finalize_logged_model(model_id, "READY")


def _save(model: "Model", content: bytes, folder: Path) -> None:
    """Write the files of `mlflow.onnx.save_model`. It would import onnx, delaying a short run by a second."""
    from mlflow import pyfunc

    python = platform.python_version()
    pinned = [f"{package}=={version(package)}" for package in ("mlflow", "onnx", "onnxruntime")]
    environments = {
        "conda.yaml": {
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": pinned}],
        },
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
    }
    for name, environment in environments.items():
        (folder / name).write_text(yaml.safe_dump(environment))
    (folder / "requirements.txt").write_text("\n".join(pinned))
    (folder / _FILE).write_bytes(content)
    pyfunc.add_to_model(
        model, "mlflow.onnx", data=_FILE, conda_env="conda.yaml", python_env="python_env.yaml"
    )
    model.add_flavor("onnx", onnx_version=version("onnx"), data=_FILE, providers=_PROVIDERS)
    model.save(str(folder / "MLmodel"))


def _signature(content: bytes) -> "ModelSignature | None":
    """None for a damaged file, which is only kept as an artifact."""
    import numpy as np
    import onnxruntime
    from mlflow.models import ModelSignature
    from mlflow.types import Schema, TensorSpec

    def spec(tensor: onnxruntime.NodeArg) -> TensorSpec:
        kind = tensor.type.removeprefix("tensor(").removesuffix(")")
        shape = [size if isinstance(size, int) else -1 for size in tensor.shape]
        return TensorSpec(np.dtype("float32" if kind == "float" else kind), shape, tensor.name)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = onnxruntime.InferenceSession(content, options, providers=_PROVIDERS)
    except Exception:  # Its errors have no common base class.
        return None
    inputs, outputs = (Schema([*map(spec, each)]) for each in (session.get_inputs(), session.get_outputs()))
    return ModelSignature(inputs, outputs)
