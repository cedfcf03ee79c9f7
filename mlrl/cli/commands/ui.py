"""Open the MLflow UI on the local store."""

from collections.abc import Sequence
from pathlib import Path

from mlrl.core.errors import InputError
from mlrl.utils.arguments import Parser


def main(arguments: Sequence[str]) -> int:
    parser = Parser(prog="mlrl ui", description=__doc__)
    parser.add_argument(
        "--root", type=Path, help="the folder with mlflow.db (default: outputs, then results)"
    )
    parser.add_argument("--port", type=int, default=5000, help="0 picks a free one (default: 5000)")
    options = parser.parse_args(arguments)
    if not 0 <= options.port <= 65535:
        parser.error(f"argument --port: {options.port} is not between 0 and 65535")

    from mlrl.runs.lookup import ROOTS
    from mlrl.tracking.settings import DATABASE
    from mlrl.tracking.ui import serve

    roots = [options.root] if options.root else list(map(Path, ROOTS))
    root = next((root for root in roots if (root / DATABASE).is_file()), None)
    if root is None:
        raise InputError(
            f"there is no {DATABASE} in {' or '.join(map(str, roots))}. "
            "Train a run, upload one with `mlrl sync RUN`, or name the folder with --root."
        )
    serve(root, options.port, lambda link: print(f"The runs in {root}, until Ctrl-C: {link}", flush=True))
    return 0
