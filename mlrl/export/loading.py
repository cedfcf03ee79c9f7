"""Loads untrusted ONNX files and runs them with onnxruntime."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message

from mlrl.core import limits
from mlrl.core.errors import InputError
from mlrl.core.seeding import derive_seed
from mlrl.utils.reading import read_bytes

M = TypeVar("M", bound=Message)

_RANDOM_OPERATORS = frozenset(
    {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
)
_OTHER_KINDS = {
    ".nn": "a Barracuda model, which only Unity reads. Use the .onnx file of the same run",
    ".sentis": "a Sentis model, which only Unity reads. Use the .onnx file that it was made from",
    ".pt": "a PyTorch checkpoint. Use the .onnx file of the same run",
    ".demo": "a demonstration. `mlrl demo info` reads those",
}
_FATAL_ONLY = 4


def load_model(path: Path) -> onnx.ModelProto:
    """Parse a model. Weights that it keeps in other files are never opened."""
    if path.suffix.lower() in _OTHER_KINDS:
        raise InputError(f"{path} is not ONNX but {_OTHER_KINDS[path.suffix.lower()]}.")
    content = read_bytes(path, limits.MODEL_BYTES, "a model")
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError:
        model = onnx.ModelProto()
    # The opset follows the graph in the file, so a cut between two fields loses it.
    if not model.graph.output or not model.opset_import:
        raise InputError(f"{path} is not an ONNX model, or it was cut short.")
    # protobuf hands over a name that is not UTF-8 as bytes.
    if not all(isinstance(value.name, str) for value in (*model.graph.input, *model.graph.output)):
        raise InputError(f"{path} is damaged: an input or output has an unreadable name.")
    return model


def find_all(message: Message, kind: type[M]) -> Iterator[M]:
    """Every message of one kind in a model, those of nested graphs and functions included."""
    if isinstance(message, kind):
        yield message
    if isinstance(message, onnx.TensorProto | onnx.ValueInfoProto):
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for child in [value] if isinstance(value, Message) else value:
                yield from find_all(child, kind)


def has_external_weights(model: onnx.ModelProto) -> bool:
    return any(map(onnx.external_data_helper.uses_external_data, find_all(model, onnx.TensorProto)))


class OnnxSession:
    """Runs a model on one thread. The same seed and inputs give the same sampled actions.

    onnxruntime's errors have no common base class, so they are converted to `InputError`.
    """

    def __init__(self, model: onnx.ModelProto, seed: int = 0) -> None:
        if has_external_weights(model):
            raise InputError("the model keeps its weights in another file. Export it as one file.")
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _FATAL_ONLY
        content = _seeded(model, seed).SerializeToString()
        try:
            self._session = onnxruntime.InferenceSession(
                content, options, providers=["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:
            raise InputError(f"onnxruntime cannot load the model: {_reason(error)}") from None

    def run(self, outputs: Sequence[str] | None, inputs: Mapping[str, np.ndarray]) -> list[Any]:
        """The named outputs, or all of them in the graph's order."""
        try:
            return self._session.run(outputs, inputs)
        except Exception as error:
            raise InputError(f"onnxruntime cannot run the model: {_reason(error)}") from None


def _reason(error: Exception) -> str:
    return " ".join(str(error).split(" : ", 3)[-1].split())[:300]


def _seeded(model: onnx.ModelProto, seed: int) -> onnx.ModelProto:
    """A copy of the model with a seed on each random operator."""
    seeded = onnx.ModelProto()
    seeded.CopyFrom(model)
    for index, node in enumerate(find_all(seeded, onnx.NodeProto)):
        if node.op_type in _RANDOM_OPERATORS:
            # Each operator gets its own stream. The attribute is a float32, which holds 24 bits.
            own = onnx.helper.make_attribute("seed", float(derive_seed(seed, "onnx", index) % 2**24))
            kept = [attribute for attribute in node.attribute if attribute.name != "seed"]
            del node.attribute[:]
            node.attribute.extend([*kept, own])
    return seeded
