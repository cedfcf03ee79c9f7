"""The ways in which a run scores its policies."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from mlrl.core.errors import InputError
from mlrl.core.seeding import derive_seed, generator
from mlrl.envs.base import Environment, EnvSettings
from mlrl.networks.policy import Policy
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.evaluation.background import EvaluationThread
from mlrl.training.evaluation.episodes import EvalGame, Evaluation, play_episodes, score_of
from mlrl.training.evaluation.matches import play_matches
from mlrl.training.rollout.actors import (
    RANDOM,
    FixedPolicy,
    RandomPolicy,
    Specs,
    TrainerPolicies,
    fixed_mapping,
    load_opponents,
)
from mlrl.training.settings import TrainingSettings

_ENDLESS_BUDGET = 0.02
"""The share of the steps so far that one evaluation may take in a game whose episodes never end."""


class Evaluator(ABC):
    score_from: str
    """What the scores are measured on, for summary.json."""
    runs_policies = True
    """Whether it can score any policy, and not just report on the one in training."""
    repeatable = True
    """Whether every periodic evaluation has the same episodes."""
    frames = 0
    """Game steps of the evaluation that is under way."""
    thread: EvaluationThread | None = None
    """Where periodic evaluations play beside training. With none, training waits for them."""

    def __init__(self, settings: TrainingSettings, trainers: Mapping[str, BehaviorTrainer]) -> None:
        self.settings = settings
        self.trainers = trainers

    @abstractmethod
    def score(self, policies: Mapping[str, Policy], *, final: bool, endless: bool) -> Evaluation:
        """A `final` score uses episodes that picked nothing, since the best of many scores is partly luck.

        `endless` says that the game's episodes seem never to end.
        """

    @property
    def opponents(self) -> dict[str, FixedPolicy]:
        """By name, the policies that scores are win rates against. With none, scores are returns."""
        return {}

    @property
    def ranks_policies(self) -> bool:
        """Whether a higher score means a better policy, so that the best one can be kept."""
        return self.runs_policies

    def first_cost(self, trainer: BehaviorTrainer) -> float:
        """An estimate of the decisions that the first evaluation will take."""
        return 0

    def check_behavior(self, behavior: str, specs: Specs) -> None:  # noqa: B027
        """Raise `InputError` now if the behavior cannot be scored, and not at the end of the run."""

    def close(self) -> None:  # noqa: B027
        """Safe to repeat."""


class GameEvaluator(Evaluator):
    """Plays in a copy of the game with its own random numbers, so training is the same with it or without.

    Self-play without `eval.opponents` is scored against random play, which soon cannot tell one policy from
    the next, so no best policy is kept.
    """

    def __init__(
        self,
        settings: TrainingSettings,
        trainers: Mapping[str, BehaviorTrainer],
        logs: Path,
        is_self_play: Callable[[], bool],
        chosen_copies: Callable[[], int | None],
        on_frame: Callable[[], None],
    ) -> None:
        super().__init__(settings, trainers)
        self.score_from = "deterministic" if settings.deterministic_evaluation else "sampled"
        self._logs = logs
        self._is_self_play = is_self_play
        self._chosen_copies = chosen_copies
        self.thread = EvaluationThread(on_frame) if settings.env.external else None
        self._on_frame = self.thread.on_frame if self.thread else on_frame
        self._opponents = load_opponents("eval.opponents", settings.eval.opponents, settings.run.root)
        self._open: tuple[EnvSettings, Environment] | None = None

    @property
    def opponents(self) -> dict[str, FixedPolicy]:
        return self._opponents or ({RANDOM: RandomPolicy()} if self._is_self_play() else {})

    @property
    def ranks_policies(self) -> bool:
        return bool(self._opponents) or not self._is_self_play()

    def first_cost(self, trainer: BehaviorTrainer) -> float:
        rules = self.settings.eval
        if trainer.experience is None:
            return 0
        if trainer.episodes:
            return rules.episode_count * min(trainer.step / trainer.episodes, rules.max_steps)
        return rules.max_steps * (
            rules.episodes or max(trainer.agents // self.settings.env.initial_copies, 1)
        )

    def check_behavior(self, behavior: str, specs: Specs) -> None:
        try:
            for opponent in self._opponents.values():
                opponent.actor(behavior, specs, generator(0, "trial"), deterministic=True)
        except InputError as error:
            raise InputError(str(error), key="eval.opponents") from None

    def score(self, policies: Mapping[str, Policy], *, final: bool, endless: bool) -> Evaluation:
        settings, rules = self.settings, self.settings.eval
        seed = derive_seed(settings.seed, "evaluation", "final" if final else "periodic")
        trainers = {name: self.trainers[name] for name in policies}  # Training may add others meanwhile.
        steps = max((trainer.step for trainer in trainers.values()), default=0)
        budget = math.inf if rules.episodes else _ENDLESS_BUDGET * steps
        affordable = max(int(min(budget / rules.max_steps, rules.episode_count)), 1)
        episodes = affordable if endless else rules.episode_count
        copies = self._copies(episodes, min((trainer.agents for trainer in trainers.values()), default=1))
        environment = self._environment(episodes, copies, seed)
        game = EvalGame(environment, settings, seed, self._count_frame, budget, copies)
        players = TrainerPolicies(settings, trainers, policies)
        mapping = fixed_mapping(players, environment, seed, settings.deterministic_evaluation)
        try:
            if opponents := list(self.opponents.values()):
                return play_matches(game, mapping, opponents)
            return play_episodes(game, mapping, policies)
        finally:
            self.frames = 0

    def close(self) -> None:
        if self.thread:
            self.thread.cancel()
        self._close_game()

    def _close_game(self) -> None:
        if self._open:
            self._open[1].close()
            self._open = None

    def _copies(self, episodes: int, agents: int) -> int:
        """Enough players for each agent to play one episode, and at most half of what `auto` trains with."""
        return math.ceil(min(episodes / agents, (self._chosen_copies() or 1) / 2))

    def _environment(self, episodes: int, copies: int, seed: int) -> Environment:
        """The copy of the game, which stays open until one of another size is needed."""
        wanted = self.settings.scored_env.for_evaluation(episodes)
        assert wanted
        if copies > 1:
            wanted = replace(wanted, num_envs=copies)
        if self._open is None or self._open[0] != wanted:
            self._close_game()
            self._open = wanted, wanted.build(seed, self._logs)
            self._open[1].scoring = True
            self.repeatable = self._open[1].reseeds
        return self._open[1]

    def _count_frame(self) -> None:
        self.frames += 1
        self._on_frame()


class TrainingEpisodeEvaluator(Evaluator):
    """Reports the latest training episodes of a game that cannot be copied, such as the Unity Editor."""

    score_from = "training"
    runs_policies = False

    def __init__(
        self,
        settings: TrainingSettings,
        trainers: Mapping[str, BehaviorTrainer],
        running_scores: Callable[[str], list[float]],
    ) -> None:
        if settings.eval.opponents:
            raise InputError(
                "eval.opponents needs a second copy of the game to play in, which the Editor and "
                "env.eval_player=false do not allow. On Unity, give a build in env.path."
            )
        super().__init__(settings, trainers)
        self._running_scores = running_scores

    def score(self, policies: Mapping[str, Policy], *, final: bool, endless: bool) -> Evaluation:
        """If no episode has ended by the end of the run, those under way count as cut."""
        scores = {}
        for name, trainer in self.trainers.items():
            if trainer.recent_returns:
                scores[name] = score_of(trainer.recent_returns)
            elif final and (running := self._running_scores(name)):
                scores[name] = score_of(running, cut=len(running))
        return Evaluation(scores)
