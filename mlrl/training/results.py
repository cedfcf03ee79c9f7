"""What a run leaves at its end: models, and summary.json."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from mlrl.core.events import Score, Stop
from mlrl.export.writer import export
from mlrl.networks.policy import Policy
from mlrl.runs.folder import RunFolder
from mlrl.training.state import Session


class ModelExporter:
    """Each behavior's exported policy, and its score."""

    def __init__(self, session: Session, folder: RunFolder) -> None:
        self.policies: dict[str, Policy] = {}
        self.scores: Mapping[str, Score] = {}
        self._session = session
        self._folder = folder
        self._facts: dict[str, dict[str, Any]] = {}

    def export(self, *, last_is_sound: bool = True) -> None:
        """When the latest weights are not sound, only a policy that was evaluated before is written."""
        session = self._session
        for name, trainer in session.trainers.items():
            best, facts = session.judge.best_policy(name), self._facts.setdefault(name, {})
            ship = "last" if session.judge.standing(name).superseded else session.settings.run.ship
            if best and ship == "last":
                export(best, path := self._folder.model(name, "-best"))
                facts["best_model"] = path.name
            if best and (ship == "best" or not last_is_sound):
                self._ship(name, best, "best", session.judge.standing(name).best_step)
            elif last_is_sound:
                self._ship(name, trainer.algorithm.policy, "last", trainer.step)

    def _ship(self, behavior: str, policy: Policy, which: str, step: int) -> None:
        export(policy, path := self._folder.model(behavior))
        self.policies[behavior] = policy
        self._facts[behavior] |= {"model": path.name, "model_is": which, "model_step": step}

    def summary(self, stop: Stop, error: str | None) -> dict[str, Any]:
        session = self._session
        behaviors = {
            name: {"steps": trainer.step, "episodes": trainer.episodes, "updates": trainer.updates}
            | self._facts.get(name, {})
            | self._score(name)
            for name, trainer in session.trainers.items()
        }
        return {
            "status": stop.status,
            "stop_reason": stop.reason,
            **({"error": error} if error else {}),
            "seconds": round(session.clock.seconds, 3),
            "time_split": {part: round(seconds, 3) for part, seconds in session.time_split().items()},
            "seed": session.settings.seed,
            "mlflow_run_id": None,
            "lessons": dict(session.curriculum.lessons),
            "behaviors": behaviors,
            **session.source.facts(),
        }

    def _score(self, behavior: str) -> dict[str, Any]:
        score = self.scores.get(behavior)
        if score is None:
            return {}
        session = self._session
        how = "deterministic" if session.settings.deterministic_evaluation else "sampled"
        return {
            "score": score.mean,
            "score_kind": score.kind,
            **({"score_against": list(session.judge.opponents)} if score.kind == "win_rate" else {}),
            "score_std": score.std,
            "score_episodes": score.episodes,
            "score_cut_episodes": score.cut,
            "score_from": how if session.judge.plays else "training",
        } | ({"score_from": "held_out", "held_out": asdict(score.held_out)} if score.held_out else {})
