"""Stored runs as pandas DataFrames. No torch is imported."""

import logging
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from mlrl.core.errors import InputError
from mlrl.runs.listing import DETAILS, RESULTS, RunRow, list_runs
from mlrl.runs.query import select

log = logging.getLogger("mlrl")
Places = str | Path | Iterable[str | Path]
_LINE_COLUMNS = ("id", "path", "behavior", "step", "seconds")


def load_runs(*places: Places, where: str | Iterable[str] = ()) -> pd.DataFrame:
    """One row for each run, with its results and a column for each setting.

    A place is a folder, a glob, a run's id, or a list of them. The default is outputs/ and results/. A
    multirun or sweep gives its runs. `where` takes the filters of `mlrl runs`, such as "trainer=ppo".
    """
    rows = [row.settings | row.results | row.details for row in _rows(places, where)]
    frame = pd.DataFrame(
        rows, columns=list(dict.fromkeys([*RESULTS, *DETAILS, *(k for r in rows for k in r)]))
    )
    frame["started"] = pd.to_datetime(frame["started"], utc=True)
    return frame.astype({"score": float, "seconds": float, "steps": "Int64"}).drop(columns="kind")


def load_metrics(*places: Places, where: str | Iterable[str] = ()) -> pd.DataFrame:
    """One row for each run, behavior and step, with a column for each metric.

    The arguments are those of `load_runs`, and `path` joins the two frames. A run whose metrics are damaged
    is left out with a warning.
    """
    records: dict[tuple[str, str, int], dict[str, object]] = {}
    for row in _rows(places, where):
        try:
            lines = row.folder.metrics()
        except InputError as error:
            log.warning(f"{error} It was left out.")
            continue
        for line in lines:
            labels = (row.get("id"), row.get("path"), line.behavior, line.step, line.seconds)
            record = records.setdefault(labels[1:4], {})
            record.update(line.metrics, **dict(zip(_LINE_COLUMNS, labels, strict=True)))
    metrics = sorted({name for record in records.values() for name in record}.difference(_LINE_COLUMNS))
    return pd.DataFrame(list(records.values()), columns=[*_LINE_COLUMNS, *metrics])


def _rows(places: Iterable[Places], where: str | Iterable[str]) -> list[RunRow]:
    given = [[each] if isinstance(each, str | Path) else list(each) for each in places]
    if given and not any(given):  # An empty selection, which must not mean every run.
        return []
    rows = [row for row in list_runs(*(path for each in given for path in each)) if not row.info.kind]
    return select(rows, [where] if isinstance(where, str) else where)
