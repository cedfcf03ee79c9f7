"""A multirun: every combination of the values that the overrides list."""

import logging
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from mlrl.config.compose import Request
from mlrl.config.settings import JobSettings
from mlrl.core import limits
from mlrl.core.errors import InputError
from mlrl.core.settings import as_data
from mlrl.envs.unity.settings import is_editor
from mlrl.report.comparison import Comparison, compare
from mlrl.report.html.pages import write_comparison
from mlrl.runs.folder import RunFolder
from mlrl.search import grammar
from mlrl.search.base_config import Start
from mlrl.search.group import (
    REPORT,
    Parent,
    open_parent,
    require_resumable,
    take_run_keys,
    trial_name,
    whole_run,
)
from mlrl.search.progress import ProgressDisplay, RunProgress
from mlrl.search.runner import Crew, Schedule, open_pool
from mlrl.search.space import Parameters, Space
from mlrl.search.workers.messages import Done, Job
from mlrl.utils.clock import awake_seconds

log = logging.getLogger("mlrl")

_PLACES = ("run.root", "tracking")
"""Keys that say where all the runs go."""


def multirun(request: Request, watcher: ProgressDisplay | None = None) -> tuple[Parent, Comparison | None]:
    """Run every combination, and compare the runs. One that fails is recorded, and the rest go on."""
    words, taken = take_run_keys(grammar.latest(request.overrides))
    fixed, varied = grammar.separate(words, request.config_dir)
    for key, _ in map(grammar.split, words):
        if key.startswith("sweep."):
            raise InputError(f"{key}: a multirun tries every combination. For a search, use `mlrl sweep`.")
        if key in varied and key.startswith(_PLACES):
            raise InputError(f"{key}: takes one value for the whole multirun")
    space = Space(varied, request.config_dir)
    points = space.grid(limits.RUNS)
    start = Start(replace(request, overrides=fixed))
    base, *others = (start(points[0] | extreme, quiet=False) for extreme in ({}, *space.extremes()))
    run = whole_run(base, taken)
    require_resumable("multirun", run)
    _check([base, *others])
    if any(is_editor(each.env) for each in (base, *others)) and (run.workers > 1 or run.scheduler):
        raise InputError("the Unity Editor plays one run at a time. Give env.path, or use run.workers=1.")

    shared = {key: text for key, text in map(grammar.split, fixed) if not key.startswith(_PLACES)}
    config = {"fixed": shared, "varied": space.as_data(), "tracking": as_data(base.tracking)}
    with open_pool(run) as cluster, open_parent("multirun", run, base, config, _identity) as parent:
        crew = Crew(parent, cluster, watcher or ProgressDisplay())
        runs = _Runs(crew, start, _named(parent.folder, points))
        started = awake_seconds()
        try:
            with closing(crew.pool):
                crew.work(runs)
        finally:
            counts = {"finished": runs.finished, "failed": len(runs.failures)}
            parent.summary.update(seconds=round(awake_seconds() - started, 3), runs=counts)
        status = "finished" if runs.finished else "failed"
        parent.summary.update(status=status, stop_reason="runs", failures=runs.failures)
        comparison = _compare(parent.folder) if runs.finished else None
    return parent, comparison


def _check(candidates: Sequence[JobSettings]) -> None:
    """A missing game or recording is bad input if no run could start. Otherwise its runs just fail."""
    faults = []
    for settings in candidates:
        try:
            settings.check()
        except InputError as error:
            faults.append(error)
    if len(faults) == len(candidates):
        raise faults[0]


def _compare(folder: RunFolder) -> Comparison | None:
    try:
        comparison = compare([folder])
    except InputError as error:
        log.warning(f"the runs were not compared: {error}")
        return None
    write_comparison(comparison, folder.path / REPORT)
    return comparison


def _identity(config: Mapping[str, Any]) -> dict[str, Any]:
    """A resume may list other values, such as more seeds."""
    return {**config.get("fixed", {}), "the list of varied keys": sorted(config.get("varied", {}))}


def _named(folder: RunFolder, points: Sequence[Parameters]) -> list[RunProgress]:
    """A combination keeps its folder from one sitting to the next."""
    info = folder.info()
    numbers = {words: number for number, words in enumerate(info.combinations)}
    rows = [
        RunProgress(
            trial_name(numbers.setdefault(" ".join(sorted(grammar.overrides(point))), len(numbers))), point
        )
        for point in points
    ]
    folder.write_info(info, combinations=list(numbers))
    return rows


class _Runs(Schedule):
    def __init__(self, crew: Crew, start: Start, rows: Sequence[RunProgress]) -> None:
        self._crew, self._start = crew, start
        self._waiting = deque(row for row in rows if crew.parent.status(row.name) != "finished")
        self.finished = len(rows) - len(self._waiting)
        self.failures: dict[str, str] = {}
        crew.watcher.start_stage("Runs", self.finished, len(rows))

    def next_job(self) -> tuple[Job, RunProgress] | None:
        while self._waiting:
            row = self._waiting.popleft()
            try:
                return self._crew.parent.job(row.name, as_data(self._start(row.parameters))), row
            except InputError as error:
                self._crew.watcher.update(self._fail(row, str(error)))
        return None

    def ended(self, job: Job, row: RunProgress, done: Done) -> RunProgress:
        if done.error:
            return self._fail(row, done.error)
        self.finished += 1
        summary = job.folder.summary()
        result = summary.behaviors.get(summary.default_behavior) if summary else None
        return replace(row, state="complete", fraction=1, value=result.score if result else None)

    def seconds_left(self, run_seconds: float) -> float:
        return self._crew.rounds(len(self._waiting)) * run_seconds

    def over(self) -> bool:
        return not self._waiting

    def _fail(self, row: RunProgress, error: str) -> RunProgress:
        self.failures[row.name] = error
        return replace(row, state="failed", note=error)
