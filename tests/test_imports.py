"""import-linter holds the tiers between packages. This holds the order of the files inside them."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import mlrl
from mlrl.algorithms import TRAINERS

ROOT = Path(mlrl.__file__).parents[1]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "mlrl").rglob("*.py")
}
DEFERRING_TORCH = [MODULES[f"mlrl.{package}.settings"] for package in ("algorithms", "networks", "rewards")]
"""Their classes import what they build in `build`, and that code imports them."""


def imports(path):
    """Those inside functions and under TYPE_CHECKING count too, except in the settings that defer torch."""
    tree = ast.parse(path.read_bytes())
    for node in tree.body if path in DEFERRING_TORCH else ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


@pytest.mark.slow
def test_no_files_import_each_other_even_through_others():
    # `mlrl` itself loads the API's names on first use, and other files take only its version.
    graph = {name: set(imports(path)) & MODULES.keys() - {"mlrl"} for name, path in MODULES.items()}
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("mlrl.core.steps") < order.index("mlrl.training.loop")


@pytest.mark.slow
def test_settings_are_printed_and_checked_without_slow_imports():
    trainers = [name for name in TRAINERS.names if not TRAINERS.find(name).sequential]
    commands = [["--cfg", "job", "env=unity", f"trainer={name}"] for name in trainers]
    commands += [["--help"], ["reward_signal=[extrinsic,curiosity,rnd]", "trainer.betta=1"]]
    code = f"""
import contextlib, sys
from mlrl.cli.main import main
for words in {commands}:
    with contextlib.suppress(SystemExit):
        assert main(words) == (0 if "--cfg" in words else 2)
assert not {{"torch", "onnx", "mlflow", "optuna", "matplotlib"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True, stdout=subprocess.DEVNULL)
