"""Says, without Unity, whether Unity will load a model and whether it fits an agent."""

import onnx

from mlrl.core.specs import BehaviorSpec
from mlrl.export.check.interface import read_interface
from mlrl.export.check.loader import fit_problems, format_problems
from mlrl.export.check.package import Package
from mlrl.export.check.problem import Problem

__all__ = ["Problem", "check_model"]


def check_model(
    model: onnx.ModelProto,
    spec: BehaviorSpec,
    *,
    unity_package: str | None = None,
    deterministic: bool = False,
) -> list[Problem]:
    package = Package.parse(unity_package)
    interface = read_interface(model)
    return list(format_problems(interface, deterministic)) or list(fit_problems(interface, spec, package))
