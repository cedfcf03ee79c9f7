"""Logs a run's policies as MLflow models of the ONNX flavor, which load without running any code."""

import hashlib
import re
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from mlrl.runs.folder import RunFolder
from mlrl.runs.records import RunSummary

if TYPE_CHECKING:
    import onnx
    from mlflow import MlflowClient
    from mlflow.entities import Run
    from mlflow.models import ModelSignature

_NAME = "model"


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
    models = run.outputs.model_outputs if (run := client.get_run(run.info.run_id)).outputs else []
    if models and not client.search_model_versions(f"run_id = '{run.info.run_id}'"):
        for model in client.search_logged_models(
            [run.info.experiment_id], f"source_run_id = '{run.info.run_id}'"
        ):
            client.delete_logged_model(model.model_id)


def _log_model(client: "MlflowClient", run: "Run", name: str, content: bytes, step: int) -> None:
    """Does what `mlflow.onnx.log_model` does, through a client and without inferring requirements."""
    import mlflow.onnx
    import onnx
    from google.protobuf.message import DecodeError
    from mlflow.entities import LoggedModelOutput
    from mlflow.models import Model

    try:
        policy = onnx.load_model_from_string(content)
    except DecodeError:
        return
    if not policy.graph.input:
        return
    run_id = run.info.run_id
    logged = client.create_logged_model(run.info.experiment_id, name, source_run_id=run_id)
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        mlflow.onnx.save_model(
            policy,
            path := str(Path(scratch, name)),
            mlflow_model=Model(run_id=run_id, model_uuid=logged.model_id, model_id=logged.model_id),
            signature=_signature(policy),
            pip_requirements=[f"{package}=={version(package)}" for package in ("onnx", "onnxruntime")],
            onnx_execution_providers=["CPUExecutionProvider"],
            save_as_external_data=False,
        )
        client.log_model_artifacts(logged.model_id, path)
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step)])
    client.finalize_logged_model(logged.model_id, "READY")


def _signature(policy: "onnx.ModelProto") -> "ModelSignature":
    from mlflow.models import ModelSignature
    from mlflow.types import Schema, TensorSpec
    from onnx.helper import tensor_dtype_to_np_dtype

    def spec(value: "onnx.ValueInfoProto") -> TensorSpec:
        tensor = value.type.tensor_type
        shape = [axis.dim_value or -1 for axis in tensor.shape.dim]
        return TensorSpec(tensor_dtype_to_np_dtype(tensor.elem_type), shape, value.name)

    return ModelSignature(Schema([*map(spec, policy.graph.input)]), Schema([*map(spec, policy.graph.output)]))
