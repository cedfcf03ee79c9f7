"""`mlrl doctor RUN`: reads a run, and plays its model if the game can be started."""

import logging
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlrl.cli.playing.arguments import load_target
from mlrl.core.errors import InputError, MlrlError
from mlrl.core.events import Score
from mlrl.diagnosis.run_findings import (
    Replay,
    describe_result,
    describe_score,
    diagnose_run,
    time_scale_finding,
)
from mlrl.diagnosis.run_history import RunHistory
from mlrl.runs.lookup import find_run
from mlrl.runs.records import Finding

if TYPE_CHECKING:
    from mlrl.training.evaluation.target import EvalTarget

log = logging.getLogger("mlrl")


@dataclass
class RunExamination:
    run: RunHistory
    replays: dict[str, Replay] = field(default_factory=dict)
    time_scales: dict[str, dict[float, Score]] = field(default_factory=dict)
    """By behavior, the model's score at each time scale."""

    @property
    def findings(self) -> list[Finding]:
        speed = (time_scale_finding(name, scores) for name, scores in self.time_scales.items())
        return [*diagnose_run(self.run, self.replays), *filter(None, speed)]

    def as_json(self) -> dict[str, Any]:
        behaviors = {}
        for name, behavior in self.run.behaviors.items():
            facts: dict[str, Any] = (
                behavior.result.as_dict() if behavior.result else {"steps": behavior.steps}
            )
            if name in self.replays:
                facts["played"] = asdict(self.replays[name])
            if name in self.time_scales:
                facts["time_scales"] = {
                    f"{key:g}": asdict(each) for key, each in self.time_scales[name].items()
                }
            behaviors[name] = facts
        status = self.run.summary and self.run.summary.status
        return {"run": str(self.run.folder.path), "status": status, "behaviors": behaviors}

    def print_facts(self) -> None:
        folder, summary = self.run.folder, self.run.summary
        print(f"{folder.path}: {summary.status if summary else 'still training, or killed'}")
        for name, behavior in self.run.behaviors.items():
            print(describe_result(behavior))
            rows = {}
            if behavior.result and (model := behavior.result.recommended_model):
                rows["Model file"] = str(folder.path / model)
            if replay := self.replays.get(name):
                rows["Model now"] = describe_score(replay.model)
                rows["Random play"] = describe_score(replay.random)
            for scale, score in self.time_scales.get(name, {}).items():
                rows[f"Time scale {scale:g}"] = describe_score(score)
            for label, text in rows.items():
                print(f"  {label + ':':<15}{text}")
        print()


def examine_run(
    name: str, overrides: Sequence[str], config_dir: Path | None, *, play: bool
) -> RunExamination:
    """A game that does not start costs only the checks that need it, unless `overrides` asked for it."""
    folder = find_run(name)
    if kind := folder.info().kind:
        raise InputError(f"{folder.path} is a {kind}. Name one of the runs inside it.")
    examination = RunExamination(RunHistory.read(folder))
    if play and (behaviors := examination.run.behaviors.values()):
        best_leads = any(each.result and each.result.best_model_leads for each in behaviors)
        try:
            with redirect_stdout(sys.stderr):  # A Python game may print, which would spoil the JSON.
                target = load_target(str(folder.path), overrides, config_dir, "best" if best_leads else None)
                _play(target, examination)
        except MlrlError as error:
            if overrides:
                raise
            log.warning(f"the model was not played: {folder.redact(str(error))}")
        except KeyboardInterrupt:
            log.info("Stopped playing.")
    return examination


def _play(target: "EvalTarget", examination: RunExamination) -> None:
    from mlrl.cli.playing.run_scoring import against_random, at_both_time_scales
    from mlrl.envs.base import NoGameSettings
    from mlrl.envs.unity.settings import is_editor

    env = target.settings.evaluation_env
    if is_editor(env):
        log.info("The run trained in the Editor. Add env.path=BUILD to also test its model in a build.")
    elif not isinstance(env, NoGameSettings):
        env.check()
        examination.replays = against_random(target)
        examination.time_scales = at_both_time_scales(target)
