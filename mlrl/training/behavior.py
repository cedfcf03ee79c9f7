"""One behavior in training: its learners, its step count and its metrics."""

import math
from collections import deque
from statistics import fmean
from typing import Any

import torch

from mlrl.algorithms.base import Learner, Progress
from mlrl.algorithms.cloning import Cloning
from mlrl.core.errors import InputError, NonFiniteError
from mlrl.core.events import GROUP_REWARD, REWARD
from mlrl.core.seeding import derive_seed
from mlrl.core.specs import BehaviorSpec
from mlrl.demos.settings import DemoSettings
from mlrl.experience.store import Experience
from mlrl.networks.compute import seeded_weights
from mlrl.rewards.base import Setup
from mlrl.training.checkpoints.weights import require_same_shapes
from mlrl.training.hardware import choose_compute
from mlrl.training.meter import MetricAggregator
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
            self.algorithm = own.trainer.build(setup("algorithm"), own.network, signals)
        self.learners: dict[str, Learner] = {"algorithm": self.algorithm}
        if own.cloning and not own.trainer.offline:
            cloning = Cloning(own.cloning, setup("cloning"), self.algorithm, own.trainer, own.network)
            self.learners["cloning"] = cloning
        self._learning = ActorAssignment(self.algorithm.actor, self.algorithm.experience)
        self._resting = ActorAssignment(self.algorithm.actor)

        self.step = 0
        self.updates = 0
        self.episodes = 0
        self.summarized = 0
        """The step of the last summary."""
        self.updated = 0
        """The step of the last update."""
        self.meter = MetricAggregator()
        self.recent: deque[float] = deque(maxlen=settings.eval.episode_count)
        """The scores of the latest training episodes."""
        self.highest: float | None = None
        """The best score of any of them."""
        self.played: TeamStep | None = None
        """The latest frame."""
        self.metrics: dict[str, float] = {}
        """Those of the latest update."""
        self.returns: list[float] = []
        """Those of the episodes since the last summary, without group reward."""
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
        return fmean(self.recent) if self.recent else None

    @property
    def ready(self) -> bool:
        """Whether the algorithm has the rows for an update."""
        return self.step > self.updated and self.algorithm.ready(self.progress)

    @property
    def summary_due(self) -> bool:
        return self.step // self.summary_freq > self.summarized // self.summary_freq

    def role(self, team: int) -> ActorAssignment:
        """A behavior that has had its steps plays on, frozen, for those that still learn."""
        return self._resting if self.finished else self._learning

    def count(self, played: TeamStep) -> None:
        self.step += played.decisions
        self.played = played
        self.episodes += len(played.ended or ())
        if ended := played.ended and played.ended.whole:
            self.recent.extend(scores := ended.score.tolist())
            self.highest = max(scores if self.highest is None else [self.highest, *scores])
            self.returns += ended.reward.tolist()
            self.meter.add(REWARD, ended.reward.sum(), len(ended))
            self.meter.add("Environment/Episode Length", ended.length.sum(), len(ended))
            if played.endings is not None and played.endings.group.any():
                self.meter.add(GROUP_REWARD, ended.group_reward.sum(), len(ended))

    def learn(self) -> None:
        metrics = {}
        for learner in self.learners.values():
            for metric, value in learner.learn(self.progress).items():
                if not math.isfinite(value):
                    raise NonFiniteError(
                        f"{self.name}: '{metric}' became {value} at step {self.step:,}. "
                        "Lower the learning rate, or scale down large observations and rewards."
                    )
                self.meter.add(metric, value)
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
        from mlrl.demos.experience import load_experience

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
        experience = self.algorithm.experience
        return {
            "spec": self.spec.as_data(),
            "agents": self.agents,
            "package": self._package,
            "learners": {name: learner.state_dict() for name, learner in self.learners.items()},
            **({} if experience.ring else {"experience": experience.state_dict()}),
            "meter": self.meter.state_dict(),
            "recent": list(self.recent),
            "highest": self.highest,
            **{name: getattr(self, name) for name in _COUNTS},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """`experience` may be left out, to start with none."""
        for name, learner in self.learners.items():
            if name in state["learners"]:
                try:
                    require_same_shapes(learner, state["learners"][name])
                except InputError as error:
                    raise InputError(f"{self.name} cannot resume with these settings: {error}") from None
                learner.load_state_dict(state["learners"][name])
        if "experience" in state:
            self.algorithm.experience.load_state_dict(state["experience"])
        self.meter.load_state_dict(state["meter"])
        self.recent.extend(state["recent"])
        self.highest = state.get("highest")
        for name in _COUNTS:
            setattr(self, name, state[name])


_COUNTS = ("step", "updates", "episodes", "summarized", "updated")
