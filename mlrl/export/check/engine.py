"""Checks that a package's inference engine can import and run the graph. Unity's inspector skips this."""

from collections.abc import Iterator
from math import prod

import numpy as np
import onnx
from onnx import TensorProto

from mlrl.core.errors import InputError
from mlrl.export.check.interface import CONSTANTS, ModelInterface, Problem, error, warning, zeros
from mlrl.export.check.package import Package
from mlrl.export.loading import OnnxSession, find_all, has_external_weights

_STANDARD_DOMAINS = ("", "ai.onnx")
_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.BFLOAT16)
_UNSUPPORTED_TYPES = {
    TensorProto.STRING: "string",
    TensorProto.COMPLEX64: "complex",
    TensorProto.COMPLEX128: "complex",
}
_UPGRADE = "Upgrade com.unity.ml-agents to {} or later"
_AGENTS = 3


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SUPPORTED = _names("""
    Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization Bernoulli Cast
    CastLike Ceil Celu Clip Compress Concat Constant ConstantOfShape Conv ConvTranspose Cos Cosh CumSum
    DepthToSpace Div Dropout Einsum Elu Equal Erf Exp Expand Flatten Floor Gather GatherElements GatherND Gemm
    GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual GridSample HardSigmoid HardSwish Hardmax Identity
    InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax
    MatMul Max MaxPool Mean Min Mod Mul Multinomial Neg NonMaxSuppression NonZero Not OneHot Or PRelu Pad Pow
    RandomNormal RandomNormalLike RandomUniform RandomUniformLike Range Reciprocal ReduceL1 ReduceL2
    ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu
    Reshape Resize RoiAlign Round Scatter ScatterElements ScatterND Selu Shape Shrink Sigmoid Sign Sin Sinh
    Size Slice Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tan Tanh ThresholdedRelu Tile
    TopK Transpose Trilu Unsqueeze Upsample Where Xor
""")
"""The ONNX operators that Unity's importer takes, as of Sentis 2.1."""

STILL_REJECTED = _names("""
    AffineGrid BitShift CenterCropPad Col2Im ConcatFromSequence ConvInteger DeformConv DequantizeLinear Det
    DynamicQuantizeLinear EyeLike GRU GlobalLpPool GroupNormalization If Loop LpNormalization LpPool
    MatMulInteger MaxRoiPool MaxUnpool MeanVarianceNormalization NegativeLogLikelihoodLoss Optional
    OptionalGetElement OptionalHasElement QLinearConv QLinearMatMul QuantizeLinear RNN RegexFullMatch
    ReverseSequence Scan SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert
    SequenceLength SequenceMap SoftmaxCrossEntropyLoss SplitToSequence StringConcat StringNormalizer
    StringSplit Unique
""")
"""Refused by Inference Engine 2.4 too. An operator in neither set may have been added since Sentis 2.1."""

UNRELIABLE_BEFORE_SENTIS_2 = _names("Expand Split")

OPSETS = range(7, 16)
BARRACUDA_OPSET = 9

FIXED_ATTRIBUTES: dict[str, dict[str, int | None]] = {
    "AveragePool": {"ceil_mode": 0, "count_include_pad": 0},
    "ConvTranspose": {"dilations": 1, "group": 1, "output_shape": None},
    "MaxPool": {"ceil_mode": 0, "dilations": 1, "storage_order": 0},
}
"""Attributes that the importer lacks, each with the value, if any, at which it makes no difference."""


def graph_problems(model: onnx.ModelProto, package: Package) -> Iterator[Problem]:
    """Operators, attributes and types that Unity's importer rejects or misreads."""
    nodes = list(find_all(model, onnx.NodeProto))
    yield from _operators(nodes, package)
    opset = max((each.version for each in model.opset_import if each.domain in _STANDARD_DOMAINS), default=0)
    if package.barracuda and opset != BARRACUDA_OPSET:
        yield warning(
            "E2", f"The model uses opset {opset}. Export it with opset 9, the one known to suit {package}."
        )
    elif opset not in OPSETS:
        yield warning(
            "E2",
            f"The model uses opset {opset}, and Unity promises only 7 to 15. Export it with one of those.",
        )
    yield from dict.fromkeys(_attributes(nodes))
    if opset < 13:
        yield from _softmax_axis(model, nodes)

    types = {tensor.data_type for tensor in find_all(model, TensorProto)}
    types |= {value.type.tensor_type.elem_type for value in find_all(model, onnx.ValueInfoProto)}
    types |= {
        each.i for node in nodes if node.op_type == "Cast" for each in node.attribute if each.name == "to"
    }
    for kind in sorted({name for code, name in _UNSUPPORTED_TYPES.items() if code in types}):
        yield error("E4", f"The model holds {kind} tensors. Use floats and integers: Unity has nothing else.")
    if has_external_weights(model):
        yield warning(
            "E5",
            "The model keeps its weights in another file, which was not checked and must stay beside it in "
            "Unity. Export it as one file.",
        )


def _operators(nodes: list[onnx.NodeProto], package: Package) -> Iterator[Problem]:
    used = {str(n.op_type) if n.domain in _STANDARD_DOMAINS else f"{n.domain}.{n.op_type}" for n in nodes}
    for name in sorted(used - SUPPORTED):
        advice = "Use an LSTM." if name in ("GRU", "RNN") else "Build the network without it."
        if package.version >= (4, 0, 0) and name not in STILL_REJECTED and "." not in name:
            yield warning("E1", f"The model uses the operator {name}, which {package} may lack. {advice}")
        else:
            yield error("E1", f"The model uses the operator {name}, which {package} cannot import. {advice}")
    if not package.runs_model_at_load:
        for name in sorted(used & UNRELIABLE_BEFORE_SENTIS_2):
            yield warning(
                "E1",
                f"The model uses the operator {name}, which may not work in {package}. "
                f"{_UPGRADE.format('3.0.0')}, or build the network without it.",
            )


def _attributes(nodes: list[onnx.NodeProto]) -> Iterator[Problem]:
    for node in nodes:
        fixed = FIXED_ATTRIBUTES.get(node.op_type, {})
        for attribute in node.attribute:
            name = attribute.name
            if name in fixed and set(attribute.ints or [attribute.i]) != {fixed[name]}:
                yield error(
                    "E3", f"The model sets `{name}` on {node.op_type}, which Unity lacks. Leave it unset."
                )
            if node.op_type == "Constant" and name != "value":
                yield error(
                    "E3", f"A Constant holds `{name}`, and Unity reads only `value`. Write it as a tensor."
                )


def _softmax_axis(model: onnx.ModelProto, nodes: list[onnx.NodeProto]) -> Iterator[Problem]:
    """Before opset 13 the default axis is 1. Unity's is the last, which is the same only for a matrix."""
    unstated = [node for node in nodes if node.op_type == "Softmax" and not node.attribute]
    if not unstated:
        return
    try:
        model = onnx.shape_inference.infer_shapes(model)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
        return  # The dry run reports a broken graph.
    values = find_all(model, onnx.ValueInfoProto)
    matrices = {value.name for value in values if len(value.type.tensor_type.shape.dim) == 2}
    if any(matrices.isdisjoint(node.input) for node in unstated):
        yield warning(
            "E3", "A Softmax has no `axis`, which means 1 in its opset and the last in Unity. State the axis."
        )


def package_problems(model: ModelInterface, package: Package, deterministic: bool) -> Iterator[Problem]:
    """Features of a valid model that this version of the package does not support."""
    if not package.barracuda and model.version in (2, 3):
        yield from _element_types(model)
    if package.is_1_x and model.version == 3:
        yield error(
            "E6", f"The model is version 3, and {package} takes only version 2. {_UPGRADE.format('2.0')}."
        )
    if package.name is not None:
        yield from _entity_lists(model, package)
    if deterministic and not package.has_deterministic_inference:
        yield warning(
            "E8",
            f"{package} has no deterministic inference, and always samples. {_UPGRADE.format('2.2.1')}.",
        )
    if package.runs_model_at_load:
        for name in ("prev_action", "sequence_length", "batch_size"):
            if name in model.inputs:
                yield error(
                    "E9", f"{package} throws as it fills the input `{name}`. Export without that input."
                )
    else:
        for name in model.computed:
            yield error(
                "E10",
                f"The model computes `{name}`, and {package} looks for it among the stored tensors. Make it "
                "an Identity of an initializer.",
            )


def _element_types(model: ModelInterface) -> Iterator[Problem]:
    """The package casts each tensor to the type that it expects, with no conversion."""
    discrete = ("discrete_actions", "deterministic_discrete_actions")
    read = (*CONSTANTS, *discrete, "continuous_actions", "deterministic_continuous_actions", "recurrent_out")
    infos = {**model.inputs, **{name: info for name, info in model.outputs.items() if name in read}}
    for name, info in infos.items():
        integer = name in discrete and model.version == 3
        if (info.type in _FLOATS) == integer:
            wanted, found = ("an integer", "a float") if integer else ("a float", "another")
            yield error(
                "E4",
                f"Unity takes `{name}` for {wanted} tensor, and throws because it has {found} type. "
                f"Export it as {'int64' if integer else 'float32'}.",
            )


def _entity_lists(model: ModelInterface, package: Package) -> Iterator[Problem]:
    for name, info in model.inputs.items():
        if (
            not name.startswith("obs_")
            or len(info.shape) != 2
            or (name in model.swapped) == package.barracuda
        ):
            continue
        if package.barracuda:
            made_for, advice = "3.0 and later", f"{_UPGRADE.format('3.0.0')}."
        else:
            made_for, advice = "2.3 and earlier", "Export or train the model again."
        yield error(
            "E7",
            f"The model reads the entity list `{name}` ({info}) in the order of package {made_for}, and "
            f"{package} would scramble it. {advice}",
        )


def dry_run_problems(
    model: onnx.ModelProto, interface: ModelInterface, deterministic: bool
) -> Iterator[Problem]:
    """Run the model on zeros, to find the problems that Unity would show only in Play mode."""
    for name, size in (("action_masks", sum(interface.branches)), ("recurrent_in", interface.memory_size)):
        info = interface.inputs.get(name)
        if info is not None and prod(info.shape) != size:
            yield warning(
                "T1",
                f"The model's `{name}` takes {info} values, but its constants say {size}. Make them agree.",
            )
            return
    try:
        session = OnnxSession(model)
    except InputError as fault:
        yield warning("T2", f"The graph looks broken, so export it again: {fault}")
        return
    try:
        session.run(None, zeros(interface.inputs, 1))
    except InputError as fault:
        yield error("T2", f"Unity first runs a model on zeros, in the mask too. Make that work: {fault}")
        return
    # Barracuda used its own tensor layout, so onnxruntime cannot check the shapes of version 2.
    if interface.version != 3:
        return

    widths = {
        interface.action_output("continuous", deterministic): interface.continuous,
        interface.action_output("discrete", deterministic): len(interface.branches),
        "recurrent_out": interface.memory_size,
    }
    widths = {name: width for name, width in widths.items() if width}
    try:
        results = session.run(list(widths), zeros(interface.inputs, _AGENTS))
    except InputError as fault:
        yield warning("T3", f"The model serves one agent but not {_AGENTS}. Give it a dynamic batch: {fault}")
        return
    for (name, width), result in zip(widths.items(), results, strict=False):
        if np.size(result) != _AGENTS * width:
            yield warning(
                "T4",
                f"Unity reads {width} values an agent from `{name}`, but for {_AGENTS} agents its shape is "
                f"{list(np.shape(result))}. Give one value for each action, branch or memory cell.",
            )
