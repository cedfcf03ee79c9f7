"""Evaluates during a run: when to, which policy was best, and whether the scores say to stop."""

import copy
import logging
import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any

from torch import Tensor

from mlrl.core.errors import InputError, setting_name
from mlrl.core.events import Score
from mlrl.core.seeding import derive_seed, generator
from mlrl.envs.base import Environment
from mlrl.networks.policy import Policy, PolicyActor
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.evaluation.episodes import EpisodeQuota, Evaluation, evaluate, pooled
from mlrl.training.evaluation.matches import Matches
from mlrl.training.rollout.actors import RANDOM, FixedPolicy, RandomPolicy, Specs, load_opponents
from mlrl.training.rollout.collector import ActorAssignment
from mlrl.training.self_play import League
from mlrl.training.settings import TrainingSettings

log = logging.getLogger("mlrl")
_TRAINING_STEPS_PER_EVALUATION_STEP = 9
_EVALUATIONS_PER_RUN = 20
_SHORTEST_GAP, _GAP_SHARE = 5000, 0.1
"""`max_steps` may mean "until I stop it", so evaluations also come whenever the steps have grown a tenth."""
_ENDLESS_SHARE = 0.02
"""Of the steps so far, for one evaluation of a game whose episodes never end."""
_CLEAR_LEAD = 2.0
"""In standard errors."""


@dataclass
class EvalHistory:
    """One behavior's evaluations so far."""

    evaluated: int = 0
    """The step of the last one."""
    cost: int = 0
    """The decisions that it took."""
    endless: bool = False
    """Whether all its episodes were cut."""
    last: float | None = None
    best: float | None = None
    best_step: int = 0
    best_weights: dict[str, Tensor] | None = None
    superseded: bool = False
    """Whether training has gone on in a game where those weights cannot be scored, such as the Editor."""
    stale: int = 0
    """Evaluations since the score last rose."""


class Evaluator:
    """Plays in a copy of the game with generators of its own, so training is the same with it or without.

    A game that cannot be copied, such as the Unity Editor, is scored by its latest training episodes,
    and has no best policy. Nor has self-play without `eval.opponents`: its returns say nothing, so it is
    scored against random play, which soon cannot tell one policy from the next.
    """

    def __init__(
        self,
        settings: TrainingSettings,
        trainers: Mapping[str, BehaviorTrainer],
        league: League,
        logs: Path,
        each_frame: Callable[[], None],
    ) -> None:
        self.settings = settings
        self.trainers = trainers
        self.standings: dict[str, EvalHistory] = {}
        self._logs = logs
        self._each_frame = each_frame
        self.frames = 0
        """Of the evaluation that is under way."""
        self._copy = settings.env.for_evaluation(settings.eval.episode_count)
        self._environment: Environment | None = None
        self._best_scores: dict[str, Score] = {}
        self._resumed_at: dict[str, int] = {}
        self.has_saved_scores = False
        """Whether scores from before a resume have yet to be measured again."""
        self._league = league
        self._opponents = load_opponents("eval.opponents", settings.eval.opponents, settings.run.root)
        if self._opponents and self._copy is None:
            raise InputError(
                "eval.opponents needs a second copy of the game to play in, which the Editor and "
                f"{setting_name('env.eval_player=false')} do not allow. On Unity, "
                f"give a build in {setting_name('env.path')}."
            )

    @property
    def plays(self) -> bool:
        return self._copy is not None

    @property
    def picks_best(self) -> bool:
        return self.plays and bool(self._opponents or not self.opponents)

    @property
    def opponents(self) -> dict[str, FixedPolicy]:
        """Whom scores are win rates against. With nobody, they are returns."""
        self_play = self.plays and len(self._league.teams) > 1
        return self._opponents or ({RANDOM: RandomPolicy()} if self_play else {})

    def require_opponents_fit(self, behavior: str, specs: Specs) -> None:
        """Now, and not at the first evaluation, which may be the end of the run."""
        try:
            for opponent in self._opponents.values():
                opponent.actor(behavior, specs, generator(0, "trial"), deterministic=True)
        except InputError as error:
            raise InputError(f"eval.opponents: {error}") from None

    def standing(self, behavior: str) -> EvalHistory:
        standing = self.standings.setdefault(behavior, EvalHistory())
        if not self.picks_best and self.trainers[behavior].step > self._resumed_at.get(behavior, math.inf):
            standing.superseded = True
        return standing

    def due(self) -> bool:
        """Counted in steps, never in seconds, so that a run repeats exactly."""
        interval = self.settings.eval.interval
        if interval == 0:
            return False
        if interval:
            return any(
                trainer.step // interval > self.standing(name).evaluated // interval
                for name, trainer in self.trainers.items()
            )
        return any(map(self._due_by_default, self.trainers.values()))

    def behind(self) -> bool:
        """Whether the latest policies should be evaluated at the end, to have their chance of being best."""
        return self.plays and any(
            trainer.step > (standing := self.standing(name)).evaluated
            and (
                standing.best_weights is not None
                or (self.settings.eval.interval != 0 and not self._looks_endless(trainer))
            )
            for name, trainer in self.trainers.items()
        )

    def evaluate(self, *, last_lesson: bool) -> dict[str, Score]:
        """Score the current policies, and keep each that is as good as its best.

        Every evaluation has the same seed, so that a lucky draw of episodes does not pick the best.
        """
        self._rescore_best()
        evaluation = self._play_latest()
        for name, trainer in self.trainers.items():
            standing, score = self.standing(name), evaluation.scores.get(name)
            standing.evaluated, standing.cost = trainer.step, evaluation.decisions.get(name, 0)
            standing.endless = score is not None and score.cut == score.episodes
            # Training episodes of an early lesson say nothing about the last one.
            if score and (self.plays or last_lesson):
                rose = self._record(trainer, score)
                standing.stale = 0 if rose or not last_lesson else standing.stale + 1
        return evaluation.scores

    def rescore_saved(self) -> None:
        """After a resume, score the saved policies again before relying on them. The game may be new."""
        if not self.has_saved_scores:
            return
        self._rescore_best()
        current = [
            name for name, each in self.trainers.items() if 0 < self.standing(name).evaluated == each.step
        ]
        if self.plays and current:
            for name, score in self._play_latest().scores.items():
                if name in current:
                    self._record(self.trainers[name], score)

    def _due_by_default(self, trainer: BehaviorTrainer) -> bool:
        standing = self.standing(trainer.name)
        gap = trainer.max_steps // _EVALUATIONS_PER_RUN
        if trainer.updated > standing.evaluated:
            gap = min(gap, max(_SHORTEST_GAP, int(_GAP_SHARE * standing.evaluated)))
        since = trainer.step - standing.evaluated
        return since > gap and since > _TRAINING_STEPS_PER_EVALUATION_STEP * self._expected_cost(trainer)

    def _expected_cost(self, trainer: BehaviorTrainer) -> float:
        """The decisions that the next evaluation will take, going by the last one or else by training."""
        rules, standing = self.settings.eval, self.standing(trainer.name)
        if standing.evaluated or not self._trains_in_game or not self.plays:
            return standing.cost
        if trainer.episodes:
            return rules.episode_count * min(trainer.step / trainer.episodes, rules.max_steps)
        return rules.max_steps * (rules.episodes or max(trainer.agents // self.settings.env.num_envs, 1))

    @property
    def _trains_in_game(self) -> bool:
        return not (self.settings.offline or self.settings.trainer.sequential)

    def _looks_endless(self, trainer: BehaviorTrainer) -> bool:
        standing = self.standing(trainer.name)
        unseen = self._trains_in_game and trainer.step > 0 and not trainer.episodes
        return standing.endless if standing.evaluated else unseen

    def _record(self, trainer: BehaviorTrainer, score: Score) -> bool:
        """Keep the policy if it is as good as the best. Returns whether it is better."""
        standing = self.standing(trainer.name)
        standing.last = score.mean
        rose = standing.best is None or score.mean > standing.best
        if rose or score.mean == standing.best:
            standing.best, self._best_scores[trainer.name] = score.mean, score
            if self.picks_best:
                standing.best_step = trainer.step
                standing.best_weights = copy.deepcopy(trainer.algorithm.policy.state_dict())
        return rose

    def _rescore_best(self) -> None:
        """The first time after a resume. In an unchanged game that repeats, it changes nothing."""
        if not self.has_saved_scores:
            return
        for standing in () if self.plays else self.standings.values():
            standing.last, standing.best, standing.stale = None, None, 0
        saved = {name: best for name in self.trainers if self.picks_best and (best := self.best_policy(name))}
        for name, score in self._play(self._latest | saved, "periodic").scores.items() if saved else ():
            standing = self.standing(name)
            if name in saved:
                if score.mean != standing.best:
                    log.info(f"{name}: the best model, of step {standing.best_step:,}, now scores {score}.")
                    standing.last, standing.stale = None, 0
                standing.best, standing.superseded, self._best_scores[name] = score.mean, False, score
        self.has_saved_scores = False

    def _play_latest(self) -> Evaluation:
        """Where a seed does not repeat the episodes, a narrow lead may be luck, so the leader plays again."""
        latest = self._latest
        evaluation = self._play(latest, "periodic")
        if not self.picks_best or self._environment is None or self._environment.reseeds:
            return evaluation
        scores, bests = dict(evaluation.scores), self._best_scores
        close = [name for name in bests if name in scores and _within_noise(scores[name], bests[name])]
        if not close:
            return evaluation
        behind = [name for name in close if scores[name].mean < bests[name].mean]
        again = self._play(
            latest | {name: self.best_policy(name) or latest[name] for name in behind}, "periodic"
        )
        for name in again.scores.keys() & close:
            if name in behind:
                bests[name] = pooled([bests[name], again.scores[name]])
                self.standing(name).best = bests[name].mean
            else:
                scores[name] = pooled([scores[name], again.scores[name]])
        return Evaluation(scores, dict(Counter(evaluation.decisions) + Counter(again.decisions)))

    @property
    def _latest(self) -> dict[str, Policy]:
        return {name: trainer.algorithm.policy for name, trainer in self.trainers.items()}

    def verdict(self) -> str | None:
        """The `stop` key that every behavior has met."""
        stop, standings = self.settings.stop, [self.standing(name) for name in self.trainers]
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
        policy = copy.deepcopy(self.trainers[behavior].algorithm.policy)
        policy.load_state_dict(weights)
        return policy

    def score_afresh(self, policies: Mapping[str, Policy]) -> dict[str, Score]:
        """On seeds that picked nothing: the best of many evaluations is partly luck."""
        return self._play(policies, "final").scores

    def close(self) -> None:
        if self._environment:
            self._environment.close()
            self._environment = None

    @property
    def _steps(self) -> list[int]:
        return [trainer.step for trainer in self.trainers.values()]

    def _game(self, seed: int, budget: float) -> Environment:
        """The copy to play in. While episodes seem endless, it has only the agents that `budget` pays for."""
        rules = self.settings.eval
        episodes = rules.episode_count
        if any(map(self._looks_endless, self.trainers.values())):
            episodes = max(int(min(budget / rules.max_steps, episodes)), 1)
        game = self.settings.env.for_evaluation(episodes)
        assert game
        if game != self._copy:
            self.close()
        self._copy, self._environment = game, self._environment or game.build(seed, self._logs)
        return self._environment

    def _count_frame(self) -> None:
        self.frames += 1
        self._each_frame()

    def _play(self, policies: Mapping[str, Policy], occasion: str) -> Evaluation:
        settings = self.settings
        if self._copy is None:
            recent = {name: trainer.recent for name, trainer in self.trainers.items() if trainer.recent}
            return Evaluation({name: Score(fmean(r), pstdev(r), len(r)) for name, r in recent.items()}, {})
        seed = derive_seed(settings.seed, "evaluation", occasion)
        budget = math.inf if settings.eval.episodes else _ENDLESS_SHARE * max(self._steps, default=0)
        environment = self._game(seed, budget)
        roles: dict[str, ActorAssignment] = {}

        def cast(behavior: str, team: int) -> ActorAssignment:
            if behavior not in roles:
                # A behavior that training has not met yet plays untrained.
                trainer = self.trainers.get(behavior) or BehaviorTrainer(
                    behavior, environment.specs[behavior], settings, 1
                )
                if not trainer.spec.fits(spec := environment.specs[behavior]):
                    raise InputError(
                        f"{behavior} trains with {trainer.spec}, and is scored in a game with {spec}."
                    )
                rng = None if settings.deterministic_evaluation else generator(seed, behavior)
                roles[behavior] = ActorAssignment(
                    PolicyActor(policies.get(behavior, trainer.algorithm.policy), trainer.compute, rng)
                )
            return roles[behavior]

        try:
            if self.opponents:
                matches = Matches(environment, settings, seed, self._count_frame, budget / 2)
                return matches.against(cast, self.opponents)
            return evaluate(
                environment,
                cast,
                settings.eval,
                settings.evaluation_parameters,
                seed,
                behaviors=policies,
                each_frame=self._count_frame,
                new_tally=lambda: EpisodeQuota(settings.eval.episode_count, budget),
            )
        finally:
            self.frames = 0

    def state_dict(self) -> dict[str, Any]:
        return {
            "standings": {name: asdict(self.standing(name)) for name in self.standings},
        }

    def load_state_dict(self, state: dict[str, Any], *, keep_best: bool = True) -> None:
        self.standings = {
            name: EvalHistory(**saved) if keep_best else EvalHistory(saved["evaluated"], saved["cost"])
            for name, saved in state["standings"].items()
        }
        self.has_saved_scores = True
        self._resumed_at = {name: trainer.step for name, trainer in self.trainers.items()}


def _within_noise(one: Score, other: Score) -> bool:
    error = math.sqrt(one.std**2 / one.episodes + other.std**2 / other.episodes)
    return abs(one.mean - other.mean) < _CLEAR_LEAD * error
