"""What a run leaves at its end: ONNX models, and the contents of summary.json."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from mlrl.core.events import Score, Stop
from mlrl.export.graph import ExportError
from mlrl.export.writer import export
from mlrl.networks.policy import Policy
from mlrl.runs.folder import RunFolder
from mlrl.runs.records import BehaviorSummary, RunSummary
from mlrl.training.state import TrainingState

log = logging.getLogger("mlrl")


class ModelExporter:
    def __init__(self, state: TrainingState, folder: RunFolder, earlier: RunSummary | None) -> None:
        """`earlier` is the summary of the finished run that this one resumes."""
        self.policies: dict[str, Policy] = {}
        """The policy that was exported for each behavior."""
        self.scores: Mapping[str, Score] = {}
        """Their final scores."""
        self._state = state
        self._folder = folder
        self._earlier = earlier
        self._models: dict[str, dict[str, Any]] = defaultdict(dict)

    def export(self, *, latest_is_valid: bool = True) -> None:
        """When the latest weights are not valid, only a policy that was evaluated before is written."""
        state = self._state
        for name, trainer in state.trainers.items():
            best, history = state.selector.best_policy(name), state.selector.history(name)
            ship = "last" if history.superseded else state.settings.run.ship
            if best and ship == "last" and (model := self._write(name, best, "-best")):
                self._models[name] |= {
                    "best_model": model,
                    "best_model_step": history.best_step,
                    "best_model_leads": not history.superseded and history.best_step < history.evaluated,
                }
            if best and (ship == "best" or not latest_is_valid):
                self._export(name, best, "best", history.best_step)
            elif latest_is_valid:
                self._export(name, trainer.algorithm.policy, "last", trainer.step)

    def summary(self, stop: Stop) -> RunSummary:
        state = self._state
        return RunSummary(
            status=stop.status,
            stop_reason=stop.reason,
            seconds=round(state.timer.seconds, 3),
            time_split={part: round(seconds, 3) for part, seconds in state.time_split().items()},
            seed=state.settings.seed,
            num_envs=state.chosen_copies,
            mlflow_run_id=None,
            lessons=dict(state.curriculum.lessons),
            behaviors={name: self._behavior_summary(name) for name in state.trainers},
            findings=state.game_monitor.findings,
        ).replace(**state.source.facts())

    def _export(self, behavior: str, policy: Policy, which: str, step: int) -> None:
        model = self._write(behavior, policy)
        self.policies[behavior] = policy
        self._models[behavior] |= {"model": model, "model_is": which, "model_step": step}

    def _write(self, behavior: str, policy: Policy, suffix: str = "") -> str | None:
        """The model's file name, or None if the policy cannot be exported and the game does not need it."""
        path = self._folder.model(behavior, suffix)
        try:
            export(policy, path)
        except ExportError as error:
            if self._state.settings.env.needs_model:
                raise
            log.warning(f"{path.name} was not written: {error}")
            return None
        return path.name

    def _behavior_summary(self, name: str) -> BehaviorSummary:
        trainer, evaluator, score = self._state.trainers[name], self._state.evaluator, self.scores.get(name)
        summary = BehaviorSummary(
            steps=trainer.step, episodes=trainer.episodes, updates=trainer.updates, **self._models[name]
        )
        if untrained := trainer.untrained.baseline:
            summary = summary.replace(untrained=untrained.as_dict())
        if summary.model_is == "best" and not evaluator.runs_policies:
            # Training episodes say nothing about this model, so it keeps the score that it had.
            earlier = self._earlier.behavior(name) if self._earlier else None
            same = earlier and (earlier.model_is, earlier.model_step) == ("best", summary.model_step)
            return earlier if earlier and same else summary
        if score is None:
            return summary
        return summary.replace(
            score=score.mean,
            score_kind=score.kind,
            score_std=score.std,
            score_episodes=score.episodes,
            score_cut_episodes=score.cut,
            score_from=evaluator.score_from,
            **({"score_against": list(evaluator.opponents)} if score.kind == "win_rate" else {}),
            **({"score_info": dict(score.info)} if score.info else {}),
            **({"held_out": score.held_out} if score.held_out else {}),
        )
