"""Checks the game on the first transitions of a run, and warns of each fault once."""

import logging
from collections.abc import Collection
from typing import Any

import numpy as np

from mlrl.algorithms.common.adaptation import MAX_HORIZON
from mlrl.algorithms.settings import PPOSettings
from mlrl.core.errors import NonFiniteStepError
from mlrl.diagnosis.game import TrainingContext, check_game
from mlrl.diagnosis.rewards import count_unusual
from mlrl.diagnosis.transitions import TransitionRecorder, Transitions
from mlrl.envs.adapters.settings import AdapterSettings
from mlrl.runs.records import Finding
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.rollout.collector import TeamStep
from mlrl.training.settings import TrainingSettings

log = logging.getLogger("mlrl")

_FIRST_CHECK, _LAST_CHECK = 3000, 20_000
"""The steps at which a behavior is checked. Its recording ends with the last check."""
_PLAIN_AT_ONCE = {"constant_observations", "stale_observations", "instant_episodes", "observation_scale"}
"""What the first check may report. The other faults take more episodes to tell from chance."""
_FOR_ANY_POLICY = {"constant_observations", "stale_observations", "observation_scale", "reward_scale"}
"""What may be reported of a policy that has already learned, and might earn the same return every time."""
_MAY_PASS = {"rare_reward", "endless_episodes"}
_PATIENCE = 50_000
"""Those wait for this step or a quarter of the run, since a little more training often refutes them."""


def game_context(
    settings: TrainingSettings, behavior: str, behaviors: Collection[str] = ()
) -> TrainingContext:
    own = settings.behavior(behavior)
    extrinsic = own.reward_signal.get("extrinsic")
    gamma = extrinsic.gamma if extrinsic else 1.0
    highest_auto_gamma = (
        1 - 1 / MAX_HORIZON if isinstance(own.trainer, PPOSettings) else TrainingContext.gamma
    )
    return TrainingContext(
        behavior,
        unity=not isinstance(settings.env, AdapterSettings),
        gamma=highest_auto_gamma if isinstance(gamma, str) else gamma,
        reward_strength=extrinsic.strength if extrinsic else 0.0,
        normalizes_observations=own.network.normalize,
        normalizes_values=getattr(own.trainer, "normalize_value", None),
        has_other_signal=bool(own.cloning or own.reward_signal.keys() - {"extrinsic"}),
        has_other_behaviors=len(behaviors) > 1,
    )


def not_finite(settings: TrainingSettings, error: NonFiniteStepError) -> Finding:
    evidence = f"{error.problem[0].upper()}{error.problem[1:]}."
    return game_context(settings, error.behavior).fault("not_finite", "error", evidence)


class GameMonitor:
    """It only reads the steps, and draws no random number, so training goes exactly as it would without."""

    def __init__(self, settings: TrainingSettings, trainers: dict[str, BehaviorTrainer]) -> None:
        self.findings: list[Finding] = []
        """The warnings and errors that have been logged."""
        self._waiting: list[Finding] = []
        self._settings, self._trainers = settings, trainers
        self._recordings: dict[str, _Recording | None] = {}

    def observe(self, step: TeamStep) -> None:
        """Call it after the behavior's trainer has counted the step."""
        trainer = self._trainers[step.behavior]
        if step.behavior not in self._recordings:
            start = trainer.step - step.decisions * step.learning
            fresh = _Recording(trainer, self._settings, start) if start < _LAST_CHECK else None
            self._recordings[step.behavior] = fresh
        if recording := self._recordings[step.behavior]:
            recording.recorder.add(step.steps, step.began)
            before, recording.step = recording.step, recording.step + step.decisions
            if recording.step >= recording.last or before < _FIRST_CHECK <= recording.step:
                data = recording.recorder.transitions()
                if before < _LAST_CHECK <= recording.step and (needed := data.steps_to_see_an_end):
                    recording.last = recording.step + needed - len(data)
                thorough = recording.step >= recording.last
                self._check(step.behavior, data, trained=recording.trained, thorough=thorough)
                if thorough:
                    self._recordings[step.behavior] = None
        if self.findings or self._waiting:
            self._review(step, trainer)

    def finish(self) -> None:
        """Judge a run that ends before the checks would have come."""
        for behavior, recording in self._recordings.items():
            if recording:
                data = recording.recorder.transitions()
                self._check(behavior, data, trained=recording.trained, thorough=True)
        for finding in list(self._waiting):
            self._report(finding)

    def _check(self, behavior: str, data: Transitions, *, trained: bool, thorough: bool) -> None:
        context = game_context(self._settings, behavior, self._trainers)
        known = {each.id for each in (*self.findings, *self._waiting) if each.behavior == behavior}
        for finding in check_game(data, context):
            if finding.severity == "note" or finding.id in known:
                continue
            unrewarded = finding.id == "no_reward" and not self._trainers[behavior].highest_return
            if trained and not (finding.id in _FOR_ANY_POLICY or unrewarded):
                continue
            if thorough and finding.id in _MAY_PASS:
                self._waiting.append(finding)
            elif thorough or finding.id in _PLAIN_AT_ONCE:
                self._report(finding)

    def _review(self, step: TeamStep, trainer: BehaviorTrainer) -> None:
        """Drop what later steps have refuted, and report what has waited long enough."""
        for finding in [each for each in self.findings if each.id == "no_reward"]:
            if finding.behavior == step.behavior and _is_refuted(finding, step, trainer):
                self.findings.remove(finding)
                log.info(f"{step.behavior} has now found a reward, at step {trainer.step:,}.")
        for finding in [each for each in self._waiting if each.behavior == step.behavior]:
            if _is_refuted(finding, step, trainer):
                self._waiting.remove(finding)
            elif trainer.step >= min(_PATIENCE, trainer.max_steps / 4):
                self._report(finding)

    def _report(self, finding: Finding) -> None:
        self._waiting = [each for each in self._waiting if each != finding]
        self.findings.append(finding)
        log.warning(f"{finding.id} ({finding.behavior}): {finding.message}")

    def state_dict(self) -> dict[str, Any]:
        """The recordings are left out. A run that resumes before the last check makes new ones."""
        lists = {"findings": self.findings, "waiting": self._waiting}
        return {name: [finding.as_dict() for finding in findings] for name, findings in lists.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.findings = [Finding(**each) for each in state["findings"]]
        self._waiting = [Finding(**each) for each in state["waiting"]]


class _Recording:
    def __init__(self, trainer: BehaviorTrainer, settings: TrainingSettings, step: int) -> None:
        self.recorder = TransitionRecorder(trainer.spec)
        self.step = step
        """Unlike the trainer's, it also counts the decisions of teams that are not learning."""
        self.last = _LAST_CHECK
        """The step of the last check. It is put off if so many agents play that no episode has ended."""
        warm = settings.run.init_from or trainer.settings.trainer.init_path
        self.trained = bool(warm) or trainer.updates > 0


def _is_refuted(finding: Finding, step: TeamStep, trainer: BehaviorTrainer) -> bool:
    if finding.id == "endless_episodes":
        return trainer.episodes > 0
    if not trainer.recent_returns:
        return finding.id == "no_reward" and bool(step.steps.reward.any() or step.steps.group_reward.any())
    enough = 1 if finding.id == "no_reward" else 3
    return bool(step.ended) and count_unusual(np.array(trainer.recent_returns)) >= enough
