"""Using a policy without learning: on one observation, for some steps, or in a test."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from mlrl.api.configuration import plain_items
from mlrl.api.records import Tested
from mlrl.core.errors import InputError
from mlrl.core.seeding import derive_seed, generator
from mlrl.core.specs import BehaviorSpec
from mlrl.core.steps import Actions, Choice
from mlrl.envs.adapters.base import Adapter
from mlrl.envs.adapters.parallel import ParallelEnvironment
from mlrl.envs.base import Environment
from mlrl.networks.policy import Policy, PolicyActor
from mlrl.sequences.evaluator import MAX_ITEMS_SCORED, predict_held_out
from mlrl.sequences.network import SequencePolicy
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.evaluation.episodes import EvalGame, Evaluation, play_episodes, score_of
from mlrl.training.evaluation.matches import play_matches
from mlrl.training.rollout.actors import TrainerPolicies, fixed_mapping
from mlrl.training.rollout.collector import ActorAssignment, Collector, PolicyMapping
from mlrl.training.rollout.sources import GameSource
from mlrl.training.run import Run


class Inference(ABC):
    """Uses one behavior's policy. It has its own random numbers, so it does not affect training."""

    def __init__(self, run: Run, trainer: BehaviorTrainer, on_frame: Callable[[], None]) -> None:
        self.settings = run.settings
        self.state = run.state
        self.trainer = trainer
        self.on_frame = on_frame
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
        assert isinstance(policy, SequencePolicy)
        if episodes:
            raise InputError("a sequence has no episodes. Give `steps`, which counts items.")
        data = self.settings.sequence
        result = predict_held_out(policy, data, final=True, limit=steps or MAX_ITEMS_SCORED)
        held_out, positions = result.score.held_out, result.positions.tolist()
        assert held_out is not None
        outputs = policy.coding.decode(result.predicted, [data.items[at - 1] for at in positions])
        targets = [data.items[at] for at in positions]
        return Tested(-held_out.loss, outputs, (), targets, held_out.loss, held_out.accuracy, "negative_loss")


class GameInference(Inference):
    def __init__(self, run: Run, trainer: BehaviorTrainer, on_frame: Callable[[], None]) -> None:
        super().__init__(run, trainer, on_frame)
        source = self.state.source
        self._training_game = game = source.environment if isinstance(source, GameSource) else None
        self._converter = (
            game.converter(trainer.name) if isinstance(game, Adapter | ParallelEnvironment) else None
        )
        self._memory = np.zeros((1, trainer.algorithm.policy.memory_size), np.float32)
        self._acting: PolicyActor | None = None

    def act(self, policy: Policy, observation: Any, mask: Any, first: bool) -> Any:
        spec, converter = policy.spec, self._converter
        try:
            obs = converter.observations([observation]) if converter else _sensors(spec, observation)
            obs = tuple(
                part.reshape(1, *sensor.shape) for part, sensor in zip(obs, spec.sensors, strict=True)
            )
            if converter:
                allowed = converter.masks([observation], [{"action_mask": mask}])
            else:
                allowed = np.ones((1, spec.actions.choices), bool)
                allowed[0] = True if mask is None else np.reshape(mask, spec.actions.choices)
        except (ValueError, TypeError, KeyError, IndexError) as error:
            raise InputError(f"the observation or mask does not fit {spec}: {error}") from None
        if not all(np.isfinite(part).all() for part in obs):
            raise InputError("the observation holds NaN or infinity.")
        if self._acting is None or self._acting.policy is not policy:
            self._acting = self._actor(policy)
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
        name, settings = self.trainer.name, replace(self.settings, eval=rules)
        recorder = _ActionRecorder(self._actor(policy))
        with self._environment(rules.episode_count, seed) as environment:
            game, own = EvalGame(environment, settings, seed, self.on_frame), ActorAssignment(recorder)
            latest = TrainerPolicies(settings, self.state.trainers, {})
            others = fixed_mapping(latest, environment, seed, settings.deterministic_evaluation)

            def mapping(behavior: str, team: int) -> ActorAssignment:
                return own if behavior == name else others(behavior, team)

            if steps:
                evaluation = _play_steps(game, mapping, name, steps)
            elif opponents := list(self.state.evaluator.opponents.values()):
                evaluation = play_matches(game, mapping, opponents)
            else:
                evaluation = play_episodes(game, mapping, [name])
        outputs = [action for actions in recorder.actions for action in self._native(actions)][:steps]
        score = evaluation.scores[name]
        return Tested(score.mean, outputs, evaluation.returns.get(name, ()), kind=score.kind, cut=score.cut)

    @contextmanager
    def _environment(self, episodes: int, seed: int) -> Iterator[Environment]:
        """A copy of the game, or else the only one, whose training episodes are then abandoned."""
        copy = self.settings.scored_env.for_evaluation(episodes)
        if copy or self._training_game is None:
            with (copy or self.settings.env).build(seed) as environment:
                environment.scoring = True
                yield environment
            return
        try:
            yield self._training_game
        finally:
            self.state.source.set_parameters(self.state.curriculum.parameters, reset=True)

    def _actor(self, policy: Policy) -> PolicyActor:
        return PolicyActor(
            policy, self.trainer.compute, None if self.settings.deterministic_evaluation else self.rng
        )

    def _native(self, actions: Actions) -> list[Any]:
        """As the game's own action space has them, or else as numbers."""
        if self._converter:
            return self._converter.actions(actions)
        continuous, discrete = actions.continuous, actions.discrete
        if continuous.shape[1]:
            return list(zip(continuous, discrete, strict=True)) if discrete.shape[1] else list(continuous)
        return discrete[:, 0].tolist() if discrete.shape[1] == 1 else list(discrete)


class _ActionRecorder:
    """An actor that keeps the actions which it took."""

    def __init__(self, actor: PolicyActor) -> None:
        self.memory_size = actor.memory_size
        self.actions: list[Actions] = []
        self._actor = actor

    def act(self, obs: Sequence[np.ndarray], action_mask: np.ndarray, memory: np.ndarray) -> Choice:
        choice = self._actor.act(obs, action_mask, memory)
        self.actions.append(choice.actions)
        return choice


def _play_steps(game: EvalGame, mapping: PolicyMapping, behavior: str, steps: int) -> Evaluation:
    """Scores the episodes that ended, or if none did, those under way, which count as cut."""
    collector, returns = Collector(game.environment, mapping), list[float]()
    for result in collector.play(game.settings.evaluation_parameters, game.seed):
        game.on_frame()
        for step in result.teams:
            if step.behavior == behavior:
                steps -= step.decisions
                returns += step.ended.whole.score.tolist() if step.ended else []
        if steps <= 0:
            break
    cut = [] if returns else [score for team in collector.running(behavior) for score in team.score.tolist()]
    return Evaluation({behavior: score_of(returns or cut, len(cut))}, returns={behavior: returns or cut})


def _sensors(spec: BehaviorSpec, observation: Any) -> tuple[np.ndarray, ...]:
    """One array, or one for each sensor. An image is 0 to 255 as uint8, and otherwise 0 to 1."""
    parts = map(np.asarray, [observation] if len(spec.sensors) == 1 else observation)
    return tuple(part if part.dtype == np.uint8 else part.astype(np.float32) for part in parts)
