"""The ONNX operators and attributes that Unity's importer takes, as of Sentis 2.1."""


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
