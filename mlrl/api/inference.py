"""Using a policy without learning: on one observation, for some steps, or in a test."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from mlrl.api.configuration import plain_items
from mlrl.api.records import Tested
from mlrl.core.errors import InputError
from mlrl.core.seeding import derive_seed, generator
from mlrl.core.specs import BehaviorSpec
from mlrl.core.steps import Actions, Choice
from mlrl.envs.adapters.base import Adapter
from mlrl.envs.base import Environment
from mlrl.networks.policy import Policy, PolicyActor
from mlrl.sequences.network import SequencePolicy
from mlrl.sequences.trainer import MOST_ITEMS_SCORED, SequenceTrainer
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.evaluation.episodes import EpisodeQuota, evaluate
from mlrl.training.evaluation.matches import Matches
from mlrl.training.rollout.collector import ActorAssignment, Collector, PolicyMapping
from mlrl.training.rollout.sources import GameSource
from mlrl.training.run import Run


class Inference(ABC):
    """One behavior's. It draws from a generator of its own, so training is the same with it or without."""

    def __init__(self, run: Run, trainer: BehaviorTrainer, each_frame: Callable[[], None]) -> None:
        self.settings = run.settings
        self.session = run.session
        self.trainer = trainer
        self.each_frame = each_frame
        self.rng = generator(run.settings.seed, "host", trainer.name)

    @abstractmethod
    def act(self, policy: Policy, observation: Any, mask: Any, first: bool) -> Any: ...

    @abstractmethod
    def run(self, policy: Policy, count: int, prompt: Any, temperature: float) -> list[Any]: ...

    @abstractmethod
    def test(self, policy: Policy, steps: int | None, episodes: int | None) -> Tested: ...


class SequenceInference(Inference):
    def act(self, policy: Policy, observation: Any, mask: Any, first: bool) -> Any:
        return self.run(policy, 1, observation, 0.0)[0]

    def run(self, policy: Policy, count: int, prompt: Any, temperature: float) -> list[Any]:
        assert isinstance(policy, SequencePolicy)
        if prompt is not None:
            several = policy.coding.kind == "characters" if isinstance(prompt, str) else np.iterable(prompt)
            prompt = plain_items("prompt", prompt if several else [prompt])
        return policy.generate(prompt, count, temperature, self.rng)

    def test(self, policy: Policy, steps: int | None, episodes: int | None) -> Tested:
        algorithm = self.trainer.algorithm
        assert isinstance(policy, SequencePolicy) and isinstance(algorithm, SequenceTrainer)
        if episodes:
            raise InputError("a sequence has no episodes. Give `steps`, which counts items.")
        exam = algorithm.examine(policy, final=True, most=steps or MOST_ITEMS_SCORED)
        figures, items, places = exam.score.held_out, algorithm.data.items, exam.places.tolist()
        assert figures is not None
        outputs = policy.coding.decode(exam.predicted, [items[place - 1] for place in places])
        targets = [items[place] for place in places]
        return Tested(-figures.loss, outputs, (), targets, figures.loss, figures.accuracy, "negative_loss")


class GameInference(Inference):
    def __init__(self, run: Run, trainer: BehaviorTrainer, each_frame: Callable[[], None]) -> None:
        super().__init__(run, trainer, each_frame)
        source = self.session.source
        self._trained_in = game = source.environment if isinstance(source, GameSource) else None
        self._translator = game.translator(trainer.name) if isinstance(game, Adapter) else None
        self._memory = np.zeros((1, trainer.algorithm.policy.memory_size), np.float32)
        self._acting: PolicyActor | None = None

    def act(self, policy: Policy, observation: Any, mask: Any, first: bool) -> Any:
        spec, translator = policy.spec, self._translator
        try:
            obs = translator.observations([observation]) if translator else _sensors(spec, observation)
            obs = tuple(
                part.reshape(1, *sensor.shape) for part, sensor in zip(obs, spec.sensors, strict=True)
            )
            if translator:
                allowed = translator.masks([observation], [{"action_mask": mask}])
            else:
                allowed = np.ones((1, spec.actions.choices), bool)
                allowed[0] = True if mask is None else np.reshape(mask, spec.actions.choices)
        except (ValueError, TypeError, KeyError, IndexError) as error:
            raise InputError(f"the observation or mask does not fit {spec}: {error}") from None
        if not all(np.isfinite(part).all() for part in obs):
            raise InputError("the observation holds NaN or infinity.")
        if self._acting is None or self._acting.policy is not policy:
            self._acting = self._actor(policy, self.trainer)
        choice = self._acting.act(obs, allowed, self._memory * (not first))
        self._memory = choice.memory
        return self._native(choice.actions)[0]

    def run(self, policy: Policy, count: int, prompt: Any, temperature: float) -> list[Any]:
        if prompt is not None:
            raise InputError("only a sequence model takes a prompt.")
        return list(self.test(policy, count, None).outputs)

    def test(self, policy: Policy, steps: int | None, episodes: int | None) -> Tested:
        rules = replace(
            self.settings.eval, episodes=1 if steps else episodes or self.settings.eval.episode_count
        )
        seed = derive_seed(self.settings.seed, "test", int(self.rng.integers(2**31)))
        recorder = _Recorder(self._actor(policy, self.trainer))
        opponents = self.session.judge.opponents
        with self._game(rules.episode_count, seed) as game:
            cast, parameters = self._cast(recorder), self.settings.evaluation_parameters
            if steps:
                game.set_parameters(parameters)
                returns, cut = self._play_steps(Collector(game, cast), seed, steps)
            elif opponents:
                matches = Matches(game, replace(self.settings, eval=rules), seed, self.each_frame)
                score = matches.against(cast, opponents).scores[self.trainer.name]
                return Tested(score.mean, self._outputs(recorder), kind="win_rate", cut=score.cut)
            else:
                tally, names = EpisodeQuota(rules.episode_count), [self.trainer.name]
                evaluate(
                    game,
                    cast,
                    rules,
                    parameters,
                    seed,
                    behaviors=names,
                    each_frame=self.each_frame,
                    new_tally=lambda: tally,
                )
                returns, cut = tally.scores, tally.score().cut
        return Tested(fmean(returns), self._outputs(recorder)[:steps], returns, cut=cut)

    def _outputs(self, recorder: "_Recorder") -> list[Any]:
        return [action for actions in recorder.taken for action in self._native(actions)]

    def _play_steps(self, collector: Collector, seed: int, steps: int) -> tuple[list[float], int]:
        """The returns of the episodes that ended, or if none did, of those under way, which count as cut."""
        name = self.trainer.name
        returns: list[float] = []
        collector.reset(seed)
        while steps > 0:
            self.each_frame()
            for played in collector.advance().played:
                if played.behavior == name:
                    steps -= played.decisions
                    returns += played.ended.whole.score.tolist() if played.ended else []
        running = (episodes.score.tolist() for behavior, episodes in collector.running() if behavior == name)
        cut = [] if returns else [score for scores in running for score in scores]
        return returns or cut, len(cut)

    @contextmanager
    def _game(self, episodes: int, seed: int) -> Iterator[Environment]:
        """A copy, or else the one game that there is, whose training episodes are then broken off."""
        copy = self.settings.env.for_evaluation(episodes)
        if copy or self._trained_in is None:
            with (copy or self.settings.env).build(seed) as game:
                yield game
            return
        try:
            yield self._trained_in
        finally:
            self.session.source.set_parameters(self.session.curriculum.parameters, reset=True)

    def _cast(self, recorder: "_Recorder") -> PolicyMapping:
        roles = {self.trainer.name: ActorAssignment(recorder)}
        for name, other in self.session.trainers.items():
            roles.setdefault(name, ActorAssignment(self._actor(other.algorithm.policy, other)))

        def cast(behavior: str, team: int) -> ActorAssignment:
            if behavior not in roles:
                raise InputError(f"the game has the behavior '{behavior}', which training has not met yet.")
            return roles[behavior]

        return cast

    def _actor(self, policy: Policy, trainer: BehaviorTrainer) -> PolicyActor:
        return PolicyActor(
            policy, trainer.compute, None if self.settings.deterministic_evaluation else self.rng
        )

    def _native(self, actions: Actions) -> list[Any]:
        """As the game's own action space has them, or else as numbers."""
        if self._translator:
            return self._translator.actions(actions)
        continuous, discrete = actions.continuous, actions.discrete
        if continuous.shape[1]:
            return list(zip(continuous, discrete, strict=True)) if discrete.shape[1] else list(continuous)
        return discrete[:, 0].tolist() if discrete.shape[1] == 1 else list(discrete)


class _Recorder:
    """An actor that keeps the actions which it took."""

    def __init__(self, actor: PolicyActor) -> None:
        self.memory_size = actor.memory_size
        self.taken: list[Actions] = []
        self._actor = actor

    def act(self, obs: Sequence[np.ndarray], action_mask: np.ndarray, memory: np.ndarray) -> Choice:
        choice = self._actor.act(obs, action_mask, memory)
        self.taken.append(choice.actions)
        return choice


def _sensors(spec: BehaviorSpec, observation: Any) -> tuple[np.ndarray, ...]:
    """One array, or one for each sensor. An image is 0 to 255 as uint8, and otherwise 0 to 1."""
    parts = map(np.asarray, [observation] if len(spec.sensors) == 1 else observation)
    return tuple(part if part.dtype == np.uint8 else part.astype(np.float32) for part in parts)
