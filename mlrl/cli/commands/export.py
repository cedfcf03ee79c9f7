"""Write a run's policies as ONNX models, from its checkpoint."""

from collections.abc import Sequence

from mlrl.utils.arguments import Parser, require_writable
from mlrl.utils.files import user_path


def main(arguments: Sequence[str]) -> int:
    parser = Parser(prog="mlrl export", description=__doc__)
    parser.add_argument("run", metavar="RUN", help="a run's folder or id, or one of its checkpoints")
    parser.add_argument("--policy", choices=["best", "last"], help="default: the run's run.ship")
    parser.add_argument("--behavior", metavar="NAME", help="default: all of them")
    parser.add_argument(
        "--out", type=user_path, metavar="PATH", help="a folder, or a .onnx file (default: the run's folder)"
    )
    options = parser.parse_args(arguments)
    to_file = options.out and options.out.suffix.lower() == ".onnx"
    if options.out:
        require_writable(options.out, "--out", folder=not to_file)

    from mlrl.export.writer import export
    from mlrl.runs.folder import RunFolder
    from mlrl.training.checkpoints.saved_run import SavedRun

    saved = SavedRun.open(options.run)
    behaviors = [options.behavior] if options.behavior else saved.behaviors
    if to_file and len(behaviors) > 1:
        parser.error(f"one file holds one behavior. Pick one of {', '.join(behaviors)} with --behavior")
    from_file = saved.location.is_file()
    folder = RunFolder(options.out or (saved.location.parent if from_file else saved.location))
    # Only the policy chosen by `run.ship` gets the plain file name, which summary.json refers to.
    suffix = f"-{saved.location.stem}" if from_file else ""
    if options.policy not in (None, saved.settings.run.ship):
        suffix += f"-{options.policy}"
    for behavior in behaviors:
        path = options.out if to_file else folder.model(behavior, suffix)
        export(saved.policy(behavior, options.policy), path)
        print(path)
    return 0
