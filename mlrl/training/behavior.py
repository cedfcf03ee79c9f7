"""One behavior in training: its learners, its step count and its metrics."""

import math
from collections import deque
from statistics import fmean
from typing import Any

import torch

from mlrl.algorithms.base import Algorithm, Learner, Progress
from mlrl.algorithms.common.bc_loss import AuxiliaryBC
from mlrl.core.errors import InputError, NonFiniteError
from mlrl.core.events import GROUP_REWARD, REWARD
from mlrl.core.seeding import derive_seed, generator
from mlrl.core.specs import BehaviorSpec
from mlrl.demos import load_experience
from mlrl.demos.settings import DemoSettings
from mlrl.experience.store import Experience
from mlrl.networks.compute import seeded_weights
from mlrl.networks.policy import PolicyActor
from mlrl.rewards.base import Setup
from mlrl.training.checkpoints.weights import require_same_shapes
from mlrl.training.evaluation.untrained import UntrainedScore, scores_the_first_game
from mlrl.training.hardware import choose_compute
from mlrl.training.metrics import MetricAggregator
from mlrl.training.rollout.collector import ActorAssignment, TeamStep
from mlrl.training.settings import TrainingSettings


class BehaviorTrainer:
    def __init__(
        self, name: str, spec: BehaviorSpec, settings: TrainingSettings, agents: int, package: str = ""
    ) -> None:
        """`package` is the version of Unity's package in the game, which helps to read its recordings."""
        self.name = name
        self.spec = spec
        self.agents = agents
        self._package, self._game_order = package, settings.env.image_order(package)
        self.settings = own = settings.behavior(name)
        self.compute = choose_compute(settings, name, spec)
        scale = agents if own.trainer.steps_per_agent else 1
        self.max_steps = own.trainer.max_steps * scale
        self.summary_freq = own.trainer.summary_freq * scale

        self._loaded: dict[object, Experience] = {}

        def setup(purpose: str) -> Setup:
            seed = derive_seed(settings.seed, name, purpose)
            return Setup(spec, self.compute, seed, self._demonstrations, own.cloning, settings.sequence)

        with seeded_weights(derive_seed(settings.seed, name, "signals")):
            signals = {key: signal.build(setup(key)) for key, signal in own.reward_signal.items()}
        with seeded_weights(derive_seed(settings.seed, name, "weights")):
            self.algorithm = own.trainer.build(setup("algorithm"), own.network.fitted(spec), signals)
        self.learners: dict[str, Learner] = {"algorithm": self.algorithm}
        self.experience: Experience | None = None
        """The transitions that it collects. A trainer that learns from a dataset has none."""
        if isinstance(self.algorithm, Algorithm):
            actor, self.experience = self.algorithm.actor, self.algorithm.experience
            if own.cloning and not own.trainer.offline:
                cloning = AuxiliaryBC(own.cloning, setup("cloning"), self.algorithm, own.trainer, own.network)
                self.learners["cloning"] = cloning
        else:  # It plays only in a run whose other behaviors need the game.
            actor = PolicyActor(
                self.algorithm.policy, self.compute, generator(settings.seed, name, "actions")
            )
        self._learning = ActorAssignment(actor, self.experience, learning=True)
        self._frozen = ActorAssignment(actor)

        self.step = 0
        self.updates = 0
        self.episodes = 0
        self.summarized = 0
        """The step of the last summary."""
        self.updated = 0
        """The step of the last update."""
        self.aggregator = MetricAggregator()
        self.recent_returns: deque[float] = deque(maxlen=settings.eval.episode_count)
        """Of the latest training episodes, group reward included."""
        self.highest_return: float | None = None
        """Of any training episode."""
        self.untrained = UntrainedScore(collecting=scores_the_first_game(settings))
        self.last_step: TeamStep | None = None
        self.metrics: dict[str, float] = {}
        """The metrics of the latest update."""
        self.returns: list[float] = []
        """The returns of the episodes since the last summary, without group reward."""
        self.inherited_elo: float | None = None
        """The rating that ML-Agents had reached, in a run that mlrl takes over."""

    @property
    def finished(self) -> bool:
        return self.step >= self.max_steps

    @property
    def progress(self) -> Progress:
        return Progress(self.step, self.max_steps)

    @property
    def recent_reward(self) -> float | None:
        return fmean(self.recent_returns) if self.recent_returns else None

    @property
    def ready(self) -> bool:
        """Whether the algorithm has the steps for an update."""
        return self.step > self.updated and self.algorithm.ready(self.progress)

    @property
    def summary_due(self) -> bool:
        return self.step // self.summary_freq > self.summarized // self.summary_freq

    @property
    def assignment(self) -> ActorAssignment:
        """A behavior that has finished keeps playing, without learning, while others train."""
        return self._frozen if self.finished else self._learning

    def count(self, step: TeamStep) -> None:
        self.step += step.decisions
        self.last_step = step
        self.untrained.add(step, updated=self.updates > 0)
        self.episodes += len(step.ended or ())
        if ended := step.ended and step.ended.whole:
            self.recent_returns.extend(scores := ended.score.tolist())
            self.highest_return = max(
                scores if self.highest_return is None else [self.highest_return, *scores]
            )
            self.returns += ended.reward.tolist()
            self.aggregator.add(REWARD, ended.reward.sum(), len(ended))
            self.aggregator.add("Environment/Episode Length", ended.length.sum(), len(ended))
            if step.endings is not None and step.endings.group.any():
                self.aggregator.add(GROUP_REWARD, ended.group_reward.sum(), len(ended))

    def learn(self) -> None:
        metrics = {}
        for learner in self.learners.values():
            for metric, value in learner.learn(self.progress).items():
                if not math.isfinite(value):
                    raise NonFiniteError(
                        f"{self.name}: '{metric}' became {value} at step {self.step:,}. "
                        "Lower the learning rate, or scale down large observations and rewards."
                    )
                self.aggregator.add(metric, value)
                metrics[metric] = value
        self.metrics = metrics
        self.updates += 1
        self.updated = self.step

    def require_finite(self) -> None:
        for learner in self.learners.values():
            for key, values in learner.state_dict().items():
                if isinstance(values, torch.Tensor) and not values.isfinite().all():
                    raise NonFiniteError(f"{self.name}: {key} is not finite at step {self.step:,}")

    def _demonstrations(self, demo: DemoSettings) -> Experience:
        key = demo.path, demo.pairing, demo.pixel_order
        if key not in self._loaded:
            self._loaded[key] = load_experience(
                demo.path,
                self.spec,
                pairing=demo.pairing,
                pixel_order=demo.pixel_order,
                game_order=self._game_order,
            )
        return self._loaded[key]

    def state_dict(self) -> dict[str, Any]:
        """A replay buffer is left out, for `ReplayFiles` to save."""
        experience = self.experience
        return {
            "spec": self.spec.as_data(),
            "agents": self.agents,
            "package": self._package,
            "learners": {name: learner.state_dict() for name, learner in self.learners.items()},
            **({} if experience is None or experience.ring else {"experience": experience.state_dict()}),
            "meter": self.aggregator.state_dict(),
            "recent": list(self.recent_returns),
            "highest": self.highest_return,
            "untrained": self.untrained.state_dict(),
            **{name: getattr(self, name) for name in _COUNTS},
        }

    def load_state_dict(self, state: dict[str, Any], *, with_experience: bool = True) -> None:
        for name, learner in self.learners.items():
            if name in state["learners"]:
                try:
                    require_same_shapes(learner, state["learners"][name])
                except InputError as error:
                    raise InputError(f"{self.name} cannot resume with these settings: {error}") from None
                learner.load_state_dict(state["learners"][name])
        if with_experience and self.experience is not None and "experience" in state:
            self.experience.load_state_dict(state["experience"])
        self.aggregator.load_state_dict(state["meter"])
        self.recent_returns.extend(state["recent"])
        self.highest_return = state["highest"]
        if "untrained" in state:
            self.untrained.load_state_dict(state["untrained"])
        else:
            self.untrained.discard()
        for name in _COUNTS:
            setattr(self, name, state[name])


_COUNTS = ("step", "updates", "episodes", "summarized", "updated")
