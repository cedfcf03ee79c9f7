"""Checks whether Unity will load a model and whether it fits an agent, without running Unity."""

import onnx

from mlrl.core.specs import BehaviorSpec
from mlrl.export.check.engine import dry_run_problems, graph_problems, package_problems
from mlrl.export.check.inspector import fit_problems, format_problems
from mlrl.export.check.interface import Problem, read_interface
from mlrl.export.check.package import Package

__all__ = ["Problem", "check_model"]


def check_model(
    model: onnx.ModelProto,
    spec: BehaviorSpec,
    *,
    unity_package: str | None = None,
    deterministic: bool = False,
) -> list[Problem]:
    """All problems that the agent would have with this model in Unity, errors first.

    `unity_package` is the version of com.unity.ml-agents, where None means 3.0.0 or later. `deterministic` is
    the agent's Deterministic Inference checkbox.
    """
    package = Package.parse(unity_package)
    interface = read_interface(model)
    problems = list(format_problems(interface, deterministic)) or [
        *fit_problems(interface, spec, package),
        *package_problems(interface, package, deterministic),
    ]
    problems += graph_problems(model, package)
    if not problems:
        problems += dry_run_problems(model, interface, deterministic)
    return sorted(problems, key=lambda problem: problem.severity != "error")
