"""`mlrl -m`: one run for every combination of the values that the overrides list."""

import logging
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from mlrl.config.compose import Request, for_several_runs
from mlrl.config.settings import JobSettings
from mlrl.core import limits
from mlrl.core.errors import InputError
from mlrl.core.settings import as_data
from mlrl.envs.unity.settings import is_editor
from mlrl.report.comparison.compare import Comparison, compare
from mlrl.report.html.pages import write_comparison
from mlrl.runs.folder import RunFolder
from mlrl.search import grammar
from mlrl.search.base_config import BaseConfig
from mlrl.search.group import (
    REPORT,
    RunGroup,
    group_settings,
    open_group,
    split_group_keys,
    trial_name,
    tuned_snapshot,
)
from mlrl.search.runner import JobRunner, JobSource, ProgressDisplay, RunProgress, connect_cluster
from mlrl.search.space import Parameters, Space
from mlrl.search.workers.messages import Job, JobResult
from mlrl.utils.clock import awake_seconds

log = logging.getLogger("mlrl")

_DESTINATION_KEYS = ("run.root", "tracking")
"""Keys that say where all the runs are stored, and so cannot vary."""


def multirun(request: Request, display: ProgressDisplay) -> tuple[RunGroup, Comparison | None]:
    """Run every combination and compare the runs. A failed run is recorded, and the others continue."""
    request, space, group_keys = _split(request)
    fixed, points = request.overrides, space.grid(limits.RUNS)
    base_config = BaseConfig(request)
    run = group_settings("multirun", base_config.compose(points[0]), group_keys)
    base_config = base_config.with_tuned(tuned_snapshot("multirun", run))
    variants = [base_config.compose(points[0] | change, quiet=False) for change in ({}, *space.extremes())]
    base = variants[0]
    _require_one_runnable(variants)
    if (run.workers > 1 or run.scheduler) and any(is_editor(each.env) for each in variants):
        raise InputError("the Unity Editor plays one run at a time. Give env.path, or use run.workers=1.")

    shared = {key: text for key, text in map(grammar.split, fixed) if not key.startswith(_DESTINATION_KEYS)}
    config = {"fixed": shared, "varied": space.as_data(), "tracking": as_data(base.tracking)}
    with (
        connect_cluster(run) as cluster,
        open_group("multirun", run, base, config, _resume_key, fixed) as group,
    ):
        runner = JobRunner(group, cluster, display)
        if run.id is None:  # The group that matches may not be the latest.
            base_config = base_config.with_tuned(tuned_snapshot("multirun", group.run))
        jobs = _GridJobs(runner, base_config, _name_runs(group.folder, points))
        started = awake_seconds()
        try:
            with closing(runner.pool):
                runner.run(jobs)
        finally:
            counts = {"finished": jobs.finished, "failed": len(jobs.failures)}
            group.summary.update(seconds=round(awake_seconds() - started, 3), runs=counts)
        status = "finished" if jobs.finished else "failed"
        group.summary.update(status=status, stop_reason="runs", failures=jobs.failures)
        comparison = _write_comparison(group.folder) if jobs.finished else None
    return group, comparison


def combinations(request: Request) -> list[tuple[list[str], Request]]:
    """For each run, the overrides that set it apart and its own request. Nothing is started."""
    request, space, group_keys = _split(request)
    place = {f"run.{key}": value for key, value in group_keys.items() if key != "resume"}
    shared = [*request.overrides, *grammar.to_overrides(place)]
    varied = map(grammar.to_overrides, space.grid(limits.RUNS))
    return [(own, replace(request, overrides=[*shared, *own])) for own in varied]


def _split(request: Request) -> tuple[Request, Space, dict[str, Any]]:
    """Return the request that all runs share, what varies, and the `run` keys of the whole multirun."""
    request = for_several_runs(request)
    overrides, group_keys = split_group_keys(grammar.drop_overridden(request.overrides))
    fixed, varied = grammar.split_fixed_and_varied(overrides, request.folders)
    for key, _ in map(grammar.split, overrides):
        if key.startswith("sweep."):
            raise InputError("a multirun tries every combination. For a search, use `mlrl sweep`.", key=key)
        if key in varied and key.startswith(_DESTINATION_KEYS):
            raise InputError("takes one value for the whole multirun", key=key)
    return replace(request, overrides=fixed), Space(varied, request.folders), group_keys


def _require_one_runnable(variants: Sequence[JobSettings]) -> None:
    """A missing game or demonstration is bad input only if no run can start. Otherwise its runs fail."""
    for settings in variants[1:]:
        with suppress(InputError):
            settings.check()
            return
    variants[0].check()


def _write_comparison(folder: RunFolder) -> Comparison | None:
    try:
        comparison = compare([folder])
    except InputError as error:
        log.warning(f"the runs were not compared: {error}")
        return None
    write_comparison(comparison, folder.path / REPORT)
    return comparison


def _resume_key(config: Mapping[str, Any]) -> dict[str, Any]:
    """A resume must vary the same keys, but it may list other values, such as more seeds."""
    return {**config["fixed"], "the list of varied keys": sorted(config["varied"])}


def _name_runs(folder: RunFolder, points: Sequence[Parameters]) -> list[RunProgress]:
    """Number the combinations in run.json, so that each keeps its folder after a resume."""
    info = folder.info()
    numbers = {combination: number for number, combination in enumerate(info.combinations)}
    runs = []
    for point in points:
        number = numbers.setdefault(" ".join(sorted(grammar.to_overrides(point))), len(numbers))
        runs.append(RunProgress(trial_name(number), point))
    folder.write_info(info, combinations=list(numbers))
    return runs


class _GridJobs(JobSource):
    def __init__(self, runner: JobRunner, base_config: BaseConfig, runs: Sequence[RunProgress]) -> None:
        self._runner, self._base_config = runner, base_config
        self._waiting = deque(run for run in runs if runner.group.child(run.name).status() != "finished")
        self.finished = len(runs) - len(self._waiting)
        self.failures: dict[str, str] = {}
        runner.display.start_stage("Runs", self.finished, len(runs))

    def exhausted(self) -> bool:
        return not self._waiting

    def next_job(self) -> tuple[Job, RunProgress] | None:
        while self._waiting:
            progress = self._waiting.popleft()
            try:
                config = as_data(self._base_config.compose(progress.parameters))
                return self._runner.group.make_job(progress.name, config, progress.parameters), progress
            except InputError as error:
                self._runner.display.update(self._fail(progress, str(error)))
        return None

    def on_failed_resume(self, job: Job, result: JobResult) -> None:
        """The other runs continue, since every resume of a multirun tries the failed ones again."""

    def on_result(self, job: Job, progress: RunProgress, result: JobResult) -> RunProgress:
        if result.error:
            return self._fail(progress, result.error)
        self.finished += 1
        summary = job.folder.summary()
        behavior = summary.behavior() if summary else None
        return replace(progress, state="complete", fraction=1, value=behavior.score if behavior else None)

    def seconds_left(self, run_seconds: float) -> float:
        return self._runner.rounds_left(len(self._waiting)) * run_seconds

    def _fail(self, progress: RunProgress, error: str) -> RunProgress:
        self.failures[progress.name] = error
        return replace(progress, state="failed", note=error)
