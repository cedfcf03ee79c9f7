"""import-linter holds the tiers between packages. This holds the order of the files inside them."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import mlrl

ROOT = Path(mlrl.__file__).parents[1]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "mlrl").rglob("*.py")
}


def imports(path):
    """Those inside functions and under TYPE_CHECKING count too."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def test_no_files_import_each_other_even_through_others():
    # `mlrl` itself loads the API's names on first use, and other files take only its version.
    graph = {name: set(imports(path)) & MODULES.keys() - {"mlrl"} for name, path in MODULES.items()}
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("mlrl.core.steps") < order.index("mlrl.training.loop")
