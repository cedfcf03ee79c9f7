"""Evaluates during a run: when to, which policy was best, and whether the scores say to stop."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any

from torch import Tensor

from mlrl.core.errors import InputError
from mlrl.core.events import Score
from mlrl.core.seeding import derive_seed, generator
from mlrl.envs.base import Environment
from mlrl.networks.policy import Policy, PolicyActor
from mlrl.training.collector import Role
from mlrl.training.evaluation import Evaluation, evaluate
from mlrl.training.frozen import RANDOM, Chance, Frozen, Specs, open_opponents
from mlrl.training.matches import Matches
from mlrl.training.self_play import League
from mlrl.training.settings import TrainingSettings
from mlrl.training.trainee import Trainee

_MOST_EVALUATIONS = 20
_TRAINING_STEPS_PER_EVALUATION_STEP = 9


@dataclass
class Standing:
    """One behavior's evaluations so far."""

    evaluated: int = 0
    """The step of the last one."""
    cost: int = 0
    """The decisions that it took."""
    last: float | None = None
    best: float | None = None
    best_step: int = 0
    best_weights: dict[str, Tensor] | None = None
    stale: int = 0
    """Evaluations since the score last rose."""


class Judge:
    """Plays in a copy of the game with generators of its own, so training is the same with it or without.

    A game that cannot be copied, such as the Unity Editor, is scored by its latest training episodes,
    and has no best policy. Nor has self-play without `eval.opponents`: its returns say nothing, so it is
    scored against random play, which soon cannot tell one policy from the next.
    """

    def __init__(
        self,
        settings: TrainingSettings,
        trainees: Mapping[str, Trainee],
        league: League,
        logs: Path,
        each_frame: Callable[[], None],
    ) -> None:
        self.settings = settings
        self.trainees = trainees
        self.standings: dict[str, Standing] = {}
        self._logs = logs
        self._each_frame = each_frame
        self._copy = settings.env.for_evaluation(settings.eval.episodes)
        self._environment: Environment | None = None
        self._league = league
        self._opponents = open_opponents("eval.opponents", settings.eval.opponents, settings.run.root)
        if self._opponents and self._copy is None:
            raise InputError(
                "eval.opponents needs a second copy of the game to play in. Give a build in env.path."
            )

    @property
    def plays(self) -> bool:
        return self._copy is not None

    @property
    def opponents(self) -> dict[str, Frozen]:
        """Whom scores are win rates against. With nobody, they are returns."""
        self_play = self.plays and len(self._league.teams) > 1
        return self._opponents or ({RANDOM: Chance()} if self_play else {})

    def require_opponents_fit(self, behavior: str, specs: Specs) -> None:
        """Now, and not at the first evaluation, which may be the end of the run."""
        try:
            for opponent in self._opponents.values():
                opponent.actor(behavior, specs, generator(0, "trial"), deterministic=True)
        except InputError as error:
            raise InputError(f"eval.opponents: {error}") from None

    def standing(self, behavior: str) -> Standing:
        return self.standings.setdefault(behavior, Standing())

    def due(self) -> bool:
        """Counted in steps, never in seconds, so that a run repeats exactly."""
        interval = self.settings.eval.interval
        if interval == 0:
            return False
        for name, trainee in self.trainees.items():
            standing = self.standing(name)
            if interval:
                if trainee.step // interval > standing.evaluated // interval:
                    return True
            elif trainee.step - standing.evaluated > max(
                trainee.max_steps // _MOST_EVALUATIONS, standing.cost * _TRAINING_STEPS_PER_EVALUATION_STEP
            ):
                return True
        return False

    def behind(self) -> bool:
        """Whether the latest policies should be evaluated at the end, to have their chance of being best."""
        standings = {name: self.standing(name) for name in self.trainees}
        unseen = any(self.trainees[name].step > each.evaluated for name, each in standings.items())
        return self.plays and self.settings.eval.interval != 0 and unseen

    def evaluate(self, *, last_lesson: bool) -> dict[str, Score]:
        """Score the current policies, and keep each that is as good as its best.

        Every evaluation has the same seed, so that a lucky draw of episodes does not pick the best.
        """
        policies = {name: trainee.algorithm.policy for name, trainee in self.trainees.items()}
        evaluation = self._play(policies, "periodic")
        for name, trainee in self.trainees.items():
            standing = self.standing(name)
            standing.evaluated, standing.cost = trainee.step, evaluation.decisions.get(name, 0)
            # Training episodes of an early lesson say nothing about the last one.
            if name not in evaluation.scores or not (self.plays or last_lesson):
                continue
            score = standing.last = evaluation.scores[name].mean
            rose = standing.best is None or score > standing.best
            standing.stale = 0 if rose or not last_lesson else standing.stale + 1
            if rose or score == standing.best:
                standing.best, standing.best_step = score, trainee.step
                picks = self.plays and (self._opponents or not self.opponents)
                standing.best_weights = copy.deepcopy(policies[name].state_dict()) if picks else None
        return evaluation.scores

    def verdict(self) -> str | None:
        """The `stop` key that every behavior has met."""
        stop, standings = self.settings.stop, [self.standing(name) for name in self.trainees]
        if stop.score is not None and all(
            each.last is not None and each.last >= stop.score for each in standings
        ):
            return "score"
        if stop.patience is not None and all(each.stale >= stop.patience for each in standings):
            return "patience"
        return None

    def best_policy(self, behavior: str) -> Policy | None:
        weights = self.standing(behavior).best_weights
        if weights is None:
            return None
        policy = copy.deepcopy(self.trainees[behavior].algorithm.policy)
        policy.load_state_dict(weights)
        return policy

    def score_afresh(self, policies: Mapping[str, Policy]) -> dict[str, Score]:
        """On seeds that picked nothing: the best of many evaluations is partly luck."""
        return self._play(policies, "final").scores

    def close(self) -> None:
        if self._environment:
            self._environment.close()
            self._environment = None

    def _play(self, policies: Mapping[str, Policy], occasion: str) -> Evaluation:
        settings = self.settings
        if self._copy is None:
            recent = {name: trainee.recent for name, trainee in self.trainees.items() if trainee.recent}
            return Evaluation({name: Score(fmean(r), pstdev(r), len(r)) for name, r in recent.items()}, {})
        seed = derive_seed(settings.seed, "evaluation", occasion)
        if self._environment is None:
            self._environment = self._copy.build(seed, self._logs)
        environment = self._environment
        roles: dict[str, Role] = {}

        def cast(behavior: str, team: int) -> Role:
            if behavior not in roles:
                # A behavior that training has not met yet plays untrained.
                trainee = self.trainees.get(behavior) or Trainee(
                    behavior, environment.specs[behavior], settings, 1
                )
                if not trainee.spec.fits(spec := environment.specs[behavior]):
                    raise InputError(
                        f"{behavior} trains with {trainee.spec}, and is scored in a game with {spec}."
                    )
                rng = None if settings.deterministic_evaluation else generator(seed, behavior)
                roles[behavior] = Role(
                    PolicyActor(policies.get(behavior, trainee.algorithm.policy), trainee.compute, rng)
                )
            return roles[behavior]

        if self.opponents:
            return Matches(environment, settings, seed, self._each_frame).against(cast, self.opponents)
        parameters = settings.evaluation_parameters
        return evaluate(
            environment,
            cast,
            settings.eval,
            parameters,
            seed,
            behaviors=policies,
            each_frame=self._each_frame,
        )

    def state_dict(self) -> dict[str, Any]:
        return {
            "standings": {name: asdict(each) for name, each in self.standings.items()},
        }

    def load_state_dict(self, state: dict[str, Any], *, keep_best: bool = True) -> None:
        self.standings = {
            name: Standing(**saved) if keep_best else Standing(saved["evaluated"], saved["cost"])
            for name, saved in state["standings"].items()
        }
