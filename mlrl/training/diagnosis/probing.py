"""Plays a game with the probe policies, and checks what they saw."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

from mlrl.core.errors import EnvironmentClosed, MlrlError, NoDecisionsError, NonFiniteStepError
from mlrl.core.seeding import generator
from mlrl.diagnosis.actions import inert_actions
from mlrl.diagnosis.description import BehaviorDescription, describe
from mlrl.diagnosis.game import MIN_STEPS, check_game
from mlrl.diagnosis.probes import ProbeActor
from mlrl.diagnosis.transitions import TransitionRecorder, Transitions
from mlrl.envs.base import Environment
from mlrl.envs.unity.settings import UnitySettings
from mlrl.runs.records import Finding
from mlrl.training.curriculum import Curriculum
from mlrl.training.diagnosis.monitor import game_context, not_finite
from mlrl.training.rollout.collector import ActorAssignment, Collector, StepResult
from mlrl.training.settings import TrainingSettings
from mlrl.utils.clock import awake_seconds

_MAX_COPIES = 4
"""Copies share the steps, and with too few steps each, none would finish a long episode."""
_REPLAY_SHARE = 0.3
_CONTROL_FRAMES = 50
_SILENT_SECONDS = 10.0
_ABSENT = (
    "The config lists this behavior, but none of its agents asked for a decision. If it belongs to this "
    "scene, check its Behavior Name, its Behavior Type and its Decision Requester."
)


@dataclass(frozen=True)
class Examination:
    steps: int
    seconds: float
    """From the game's first decision, without the time spent on checks."""
    behaviors: dict[str, BehaviorDescription]
    findings: list[Finding]


def examine(settings: TrainingSettings, steps: int, stop: Callable[[], bool] = lambda: False) -> Examination:
    """Play at most `steps` agent steps in the first lesson, or until `stop` is true."""
    copies = 1 if isinstance(settings.env, UnitySettings) else min(settings.env.num_envs, _MAX_COPIES)
    env = replace(settings.env, num_envs=copies)
    env.check()
    findings, dead = [], dict[str, list[int]]()
    with env.build(settings.seed) as environment:
        prober = _Prober(settings, environment, steps, stop)
        try:
            dead = prober.run()
        except NonFiniteStepError as error:
            findings.append(not_finite(settings, error))
        except NoDecisionsError:
            evidence = "The game is running, but no agent asked for a decision"
            evidence += f" after the first {prober.steps:,} steps." if prober.steps else "."
            findings.append(game_context(settings, "").fault("no_decisions", "error", evidence))
        except EnvironmentClosed:
            if not prober.steps:
                raise
            dead = prober.inert_actions()

    recordings, failed = prober.recordings(), bool(findings)
    for name, data in recordings.items():
        context = game_context(settings, name, recordings)
        findings += check_game(data, context, dead.get(name, ()))
        if len(data) < MIN_STEPS and not failed:
            message = f"It took only {len(data):,} steps, which is too few to check. Raise --steps."
            findings.append(context.note("few_steps", message))
    if recordings:
        absent = [name for name in settings.behaviors if name not in prober.recorders]
        findings += [game_context(settings, name).note("no_decisions", _ABSENT) for name in absent]
    if not (findings or recordings):
        raise MlrlError("stopped before the game had played a step.")
    descriptions = {name: describe(data) for name, data in recordings.items()}
    return Examination(prober.steps, prober.seconds, descriptions, findings)


class _Prober:
    def __init__(
        self, settings: TrainingSettings, environment: Environment, budget: int, stop: Callable[[], bool]
    ) -> None:
        self.steps, self.seconds = 0, 0.0
        self.recorders: dict[str, TransitionRecorder] = {}
        self._settings, self._environment, self._budget, self._stop = settings, environment, budget, stop
        self._checksums: list[int] = []
        """One for each recorded frame."""
        self._largest_frame = 0

    def run(self) -> dict[str, list[int]]:
        """Record the game, and return the dead actions of each behavior."""
        frames = self._play({})
        if self._environment.reseeds:
            self._record(frames, round(self._budget * (1 - _REPLAY_SHARE)))
            if any((suspects := self.inert_actions()).values()):
                return self._confirmed(suspects)
        self._record(frames, self._budget)
        return {} if self._environment.reseeds else self.inert_actions()

    def recordings(self) -> dict[str, Transitions]:
        recordings = {name: recorder.transitions() for name, recorder in sorted(self.recorders.items())}
        return {name: data for name, data in recordings.items() if len(data)}

    def inert_actions(self) -> dict[str, list[int]]:
        return {name: inert_actions(data) for name, data in self.recordings().items()}

    def _record(self, frames: Iterator[StepResult], limit: int) -> None:
        for result in self._until(frames, limit):
            self._checksums.append(_checksum(result))
            for team in result.teams:
                if team.behavior not in self.recorders:
                    self.recorders[team.behavior] = TransitionRecorder(self._environment.specs[team.behavior])
                self.recorders[team.behavior].add(team.steps, team.began, team.choice)

    def _confirmed(self, suspects: dict[str, list[int]]) -> dict[str, list[int]]:
        """Replay the game with other values for a suspect. If anything changes, the action is not dead.

        That finds what statistics cannot, such as a rare effect or one on another agent, but only in a game
        that repeats itself when nothing is changed.
        """
        limit = self.steps + (self._budget - self.steps) // 10
        if not self._repeats({}, limit, _CONTROL_FRAMES):
            return suspects
        dead, left = {name: list[int]() for name in suspects}, sum(map(len, suspects.values()))
        for name, actions in suspects.items():
            for action in actions:
                if self._repeats({name: [action]}, self.steps + (self._budget - self.steps) // left):
                    dead[name].append(action)
                left -= 1
        return dead

    def _repeats(self, scrambled: Mapping[str, Sequence[int]], limit: int, frames: int | None = None) -> bool:
        replay = map(_checksum, self._until(self._play(scrambled), limit))
        return all(old == new for old, new in zip(islice(self._checksums, frames), replay, strict=False))

    def _play(self, scrambled: Mapping[str, Sequence[int]]) -> Iterator[StepResult]:
        settings, environment = self._settings, self._environment

        @cache
        def assignment(behavior: str) -> ActorAssignment:
            actions, rng = environment.specs[behavior].actions, generator(settings.seed, behavior, "probes")
            return ActorAssignment(ProbeActor(actions, rng, scrambled.get(behavior, ())))

        collector = Collector(environment, lambda behavior, team: assignment(behavior))
        return collector.play(Curriculum(settings.curriculum).parameters, settings.seed)

    def _until(self, frames: Iterator[StepResult], limit: int) -> Iterator[StepResult]:
        """The frames that have steps, for as long as another one fits into `limit` steps in all."""
        env, last = self._settings.env, awake_seconds()
        # Just less than a silent player has before it is restarted.
        patience = 0.9 * env.timeout_wait if isinstance(env, UnitySettings) else _SILENT_SECONDS
        while self.steps + self._largest_frame <= limit and not self._stop():
            result, now = next(frames), awake_seconds()
            if result.teams:
                decisions = sum(team.decisions for team in result.teams)
                self.seconds += now - last if self.steps else 0
                self.steps += decisions
                self._largest_frame, last = max(self._largest_frame, decisions), now
                yield result
            elif isinstance(env, UnitySettings) and not self._environment.facts():
                last = now  # Unity has not connected yet.
            elif now - last > patience:
                raise NoDecisionsError


def _checksum(result: StepResult) -> int:
    checksum = 0
    for team in result.teams:
        steps = team.steps
        for values in (*steps.obs, steps.reward, steps.group_reward, steps.terminated, steps.action_mask):
            checksum = zlib.crc32(values.tobytes(), checksum)
    return checksum
