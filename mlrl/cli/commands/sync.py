"""Upload a run, multirun or sweep to MLflow, skipping what is already there."""

from collections.abc import Sequence

from mlrl.core.errors import InputError, MlrlError
from mlrl.report.formatting import pluralize
from mlrl.utils.arguments import Parser


def main(arguments: Sequence[str]) -> int:
    parser = Parser(prog="mlrl sync", description=__doc__)
    parser.add_argument("run", metavar="RUN", help="a folder, or an id under outputs/ or results/")
    parser.add_argument("--uri", help="an MLflow server or database (default: where the run was tracked)")
    parser.add_argument("--experiment", help="the MLflow experiment (default: the run's own)")
    options = parser.parse_args(arguments)

    from mlrl.runs.folder import RunFolder
    from mlrl.runs.lookup import find_run
    from mlrl.tracking.store import Store, describe_error
    from mlrl.tracking.sync import saved_settings, store_root, sync

    folder = find_run(options.run).path.resolve()
    root = store_root(folder)
    for read in (RunFolder.summary, RunFolder.metrics):  # Reject damaged files before creating a store.
        read(RunFolder(folder))
    given = {key: value for key in ("uri", "experiment") if (value := getattr(options, key))}
    settings = saved_settings(folder, **given)
    place = settings.place(root)
    try:
        store = Store(root, settings.address())
        result = sync(store, store.experiment_id(settings.experiment), folder)
    except Exception as error:  # MLflow lets through whatever its drivers and transports raise.
        raise MlrlError(f"could not upload to {place}: {describe_error(error)}") from None
    if result.updated:
        runs = pluralize(result.updated, "run")
        print(f"Updated {runs} in {place}, with {result.points:,} new metric values.")
    elif not result.errors:
        print(f"{place} is up to date.")
    if result.errors:
        others = f" (and {len(result.errors) - 1} more)" if result.errors[1:] else ""
        raise InputError(f"{result.errors[0]}{others}")
    return 0
