"""The settings of every algorithm. Each imports torch only when it builds, so configs are checked fast."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, cast

from pydantic import Field

from mlrl.core.errors import InputError
from mlrl.core.settings import (
    Auto,
    BadKey,
    Count,
    CountOrAuto,
    CountOrZero,
    Fraction,
    FractionOrAuto,
    NonNegative,
    NonNegativeOrAuto,
    Number,
    Positive,
    settings,
)
from mlrl.core.specs import ActionSpec, BehaviorSpec
from mlrl.demos.settings import DemoSettings
from mlrl.networks.settings import NetworkSettings

if TYPE_CHECKING:
    from torch import Tensor

    from mlrl.algorithms.base import Algorithm, PolicyLearner
    from mlrl.networks.heads.q_values import QPolicy
    from mlrl.networks.heads.squashed import SquashedPolicy
    from mlrl.networks.policy import Policy
    from mlrl.rewards.base import RewardSignal, Setup

Signals = Mapping[str, "RewardSignal"]
_TWO_ACTIONS = ActionSpec(branches=(2,))
Schedule = Literal["linear", "constant"]


@dataclass(frozen=True)
class Progress:
    """One behavior's training progress, in agent steps."""

    step: int
    max_steps: int

    def scheduled(self, schedule: Schedule, start: float, end: float) -> float:
        """A linear schedule falls from `start` to `end` at `max_steps`. It never rises."""
        if schedule == "constant" or start <= end:
            return start
        return start + (end - start) * min(self.step / max(self.max_steps, 1), 1.0)


@settings
class TrainerSettings(ABC):
    offline: ClassVar[bool] = False
    """Whether it learns from `cloning.demo_path` alone, and so needs no game."""
    sequential: ClassVar[bool] = False
    """Whether it learns from sequence data instead of a game."""
    passes: ClassVar[int] = 1
    """Its approximate cost for a transition, relative to PPO. It is used to choose the device."""
    num_envs: ClassVar[int] = 1
    """The default of `env.num_envs`, for a game that can be copied."""

    # These are not config keys. They apply to a trainer that does not declare them as settings of its own.
    batch_size = cast(int | Auto, 1024)
    learning_rate = cast(float | Auto, 3e-4)
    num_epoch = 1

    name: str
    max_steps: CountOrZero = 500_000
    """Agent steps to train for. Linear schedules end here."""
    summary_freq: Count = 50_000
    """Agent steps between summaries of the metrics."""
    time_horizon: Count = 64
    """Steps of one agent after which its return is bootstrapped from the value estimate."""
    init_path: str | None = None
    """A checkpoint or run to take this behavior's initial weights from. It overrides `run.init_from`."""
    steps_per_agent: bool = False
    """Whether `max_steps` and `summary_freq` are multiplied by the number of agents in the first frame."""

    @property
    def usual_batch_size(self) -> int:
        """`batch_size`, or a typical value if it is `auto`."""
        return 256 if self.batch_size == "auto" else self.batch_size

    @property
    def usual_learning_rate(self) -> float:
        """`learning_rate`, or a typical value if it is `auto`."""
        return 2e-3 if self.learning_rate == "auto" else self.learning_rate

    @abstractmethod
    def build(self, setup: "Setup", network: NetworkSettings, signals: Signals) -> "PolicyLearner":
        """Raises `InputError` if the algorithm cannot train such agents."""

    def build_policy(self, spec: BehaviorSpec, network: NetworkSettings) -> "Policy":
        """The policy alone, as evaluation and export need it."""
        from mlrl.networks.policy import Policy

        return Policy(spec, network)


@settings
class PPOSettings(TrainerSettings):
    name: str = "ppo"
    batch_size: CountOrAuto = 1024
    """Transitions in each minibatch. `auto` is a quarter of `buffer_size`, or less of a large one."""
    buffer_size: CountOrAuto = 10_240
    """Transitions collected for each update. `auto` fits the number of agents, and grows during the run."""
    num_epoch: Count = 3
    """Passes over those transitions in each update."""
    learning_rate: NonNegativeOrAuto = 3e-4
    """Adam's step size. `auto` steers the policy's towards `target_kl`."""
    learning_rate_schedule: Schedule = "linear"
    """Linear falls to 1e-10. With `learning_rate=auto`, it lowers `target_kl` to a tenth instead."""
    target_kl: Positive = 0.02
    """How far `learning_rate=auto` moves the policy in one update, as a KL divergence."""
    beta: Number = 5e-3
    """The weight of the entropy bonus. Higher values explore more."""
    beta_schedule: Schedule | None = None
    """Linear falls to 1e-5. Null follows `learning_rate_schedule`."""
    epsilon: NonNegative = 0.2
    """The clip range: how far a probability ratio may move from 1 in one update."""
    epsilon_schedule: Schedule | None = None
    """Linear falls to 0.1. Null follows `learning_rate_schedule`."""
    lambd: FractionOrAuto = 0.95
    """GAE's lambda. 0 relies on the value estimate, and 1 on the observed rewards. `auto` follows gamma."""
    initial_std: Positive = 1.0
    """The first standard deviation of continuous actions, whose limits are -3 and 3 on this scale."""
    shared_critic: bool = False
    """Whether the critic shares the policy's encoders and hidden layers."""
    clip_value: bool = True
    """Whether value updates are also clipped to `epsilon`. Turn it off when returns are far above 1."""
    normalize_value: bool = False
    """Whether the critic learns normalised returns (PopArt), so that the size of rewards does not matter."""
    normalize_advantage: bool = True
    """Whether advantages are scaled to unit variance. Once a task is solved, this amplifies noise."""
    recompute_advantages: bool = False
    """Whether each epoch estimates the advantages again, with the improved critic."""
    max_grad_norm: Positive | None = None
    """The maximum gradient norm. Null does not clip gradients."""

    def build(self, setup: "Setup", network: NetworkSettings, signals: Signals) -> "Algorithm":
        from mlrl.algorithms.ppo import PPO

        return PPO(self, setup, network, signals)

    def coefficients(self, progress: Progress) -> dict[str, float]:
        """The loss's `beta` and `epsilon`, on their schedules."""
        schedule = self.learning_rate_schedule
        return {
            "beta": progress.scheduled(self.beta_schedule or schedule, self.beta, 1e-5),
            "epsilon": progress.scheduled(self.epsilon_schedule or schedule, self.epsilon, 0.1),
        }


@settings
class POCASettings(PPOSettings):
    passes: ClassVar[int] = 10

    name: str = "poca"
    shared_critic: Literal[False] = False
    """The critic sees the whole group, so it cannot share the policy's layers."""

    def build(self, setup: "Setup", network: NetworkSettings, signals: Signals) -> "Algorithm":
        from mlrl.algorithms.poca import POCA

        return POCA(self, setup, network, signals)


@settings
class ReplaySettings(TrainerSettings):
    batch_size: Count = 128
    """Transitions in each minibatch."""
    buffer_size: Count = 50_000
    """The capacity of the replay buffer, in steps."""
    buffer_init_steps: CountOrZero = 0
    """Agent steps collected before learning starts."""
    steps_per_update: Positive = 1.0
    """Agent steps for each gradient step."""
    reward_signal_steps_per_update: Positive | None = None
    """Agent steps for each gradient step of a learned reward signal. Null follows `steps_per_update`."""
    normalize_value: bool = False
    """Whether the game's rewards are scaled so that the largest returns are about 10."""
    save_replay_buffer: bool = True
    """Whether the replay buffer is saved. Without it, a resumed run may get worse while it refills."""

    @property
    def scaled_return(self) -> float:
        """With `normalize_value`, the size of the largest returns."""
        return 10.0


@settings
class SACSettings(ReplaySettings):
    name: str = "sac"
    learning_rate: NonNegative = 3e-4
    """Adam's step size, for the policy, the critics and the entropy coefficients."""
    learning_rate_schedule: Schedule = "constant"
    """Linear falls to 1e-10."""
    tau: Fraction = 0.005
    """The Polyak coefficient: how far the target critics move towards the critics in each gradient step."""
    init_entcoef: NonNegative = 1.0
    """The initial entropy coefficient. It is then tuned automatically to reach the target entropy."""
    continuous_target_entropy: Number = -1.0
    """The target entropy of each continuous action, in nats."""
    discrete_target_entropy: Fraction = 0.2
    """The target entropy of each branch, as a fraction of the maximum for its unmasked actions."""

    def build(self, setup: "Setup", network: NetworkSettings, signals: Signals) -> "Algorithm":
        from mlrl.algorithms.sac import SAC

        return SAC(self, setup, network, signals)

    def build_policy(self, spec: BehaviorSpec, network: NetworkSettings) -> "SquashedPolicy":
        from mlrl.networks.heads.squashed import SquashedPolicy

        return SquashedPolicy(spec, network)


@settings
class DQNSettings(ReplaySettings):
    name: str = "dqn"
    summary_freq: Count = 10_000
    buffer_size: Count = 100_000
    buffer_init_steps: CountOrZero = 1000
    steps_per_update: Positive = 8.0
    update_interval: Count = 64
    """Agent steps between updates. Each update takes all the gradient steps that are due."""
    target_update_interval: Count = 100
    """Gradient steps between copies of the network into the target network."""
    learning_rate: NonNegative = 1e-3
    """Adam's step size."""
    learning_rate_schedule: Schedule = "linear"
    """Linear falls to 1e-10."""
    max_grad_norm: Positive | None = None
    """The maximum gradient norm. Null does not clip gradients."""
    double: bool = True
    """Whether to use double Q-learning: the online network picks the next action for the target."""
    duelling: bool = True
    """Whether to use a duelling network, in which Q is the state's value plus the action's advantage."""
    n_step: Count = 3
    """The length of n-step returns: steps of observed reward before the target bootstraps."""
    priority_alpha: Fraction = 0.5
    """How strongly prioritised replay favours transitions with large errors. 0 samples uniformly."""
    priority_beta: Fraction = 0.4
    """The initial importance sampling exponent of prioritised replay. It rises to 1 at `max_steps`."""
    exploration: Literal["noisy", "epsilon"] = "noisy"
    """Noisy networks, with learned noise on the last two layers, or epsilon-greedy actions."""
    noise_std: NonNegative = 0.5
    """With `exploration=noisy`, the initial standard deviation of the noise."""
    epsilon_end: Fraction = 0.05
    """With `exploration=epsilon`, the probability of a random action falls from 1 to this."""
    epsilon_fraction: Fraction = 0.2
    """The fraction of `max_steps` over which epsilon falls."""

    def build(self, setup: "Setup", network: NetworkSettings, signals: Signals) -> "Algorithm":
        from mlrl.algorithms.dqn import DQN

        return DQN(self, setup, network, signals)

    def build_policy(self, spec: BehaviorSpec, network: NetworkSettings) -> "QPolicy":
        from mlrl.networks.heads.q_values import QPolicy

        if spec.actions.continuous or not spec.actions.branches:
            raise InputError(
                f"trainer={self.name} needs discrete actions alone, and this agent has {spec.actions}. "
                "Use ppo, sac, poca, reinforce or reinforce_parallel."
            )
        if network.memory:
            raise InputError(
                f"trainer={self.name} has no memory. Set network.memory=null, or use ppo, sac or reinforce."
            )
        noise_std = self.noise_std if self.exploration == "noisy" else None
        return QPolicy(spec, network, noise_std=noise_std, duelling=self.duelling, support=self.support())

    def support(self) -> "Tensor | None":
        """The support of the distribution of returns, or None for scalar Q-values."""
        return None

    def epsilon(self, progress: Progress) -> float:
        if self.exploration == "noisy":
            return 0.0
        annealing = Progress(progress.step, round(self.epsilon_fraction * progress.max_steps))
        return annealing.scheduled("linear", 1.0, self.epsilon_end)


@settings
class SimpleDQNSettings(DQNSettings):
    name: str = "dqn_simple"
    double: bool = False
    duelling: bool = False
    n_step: Count = 1
    priority_alpha: Fraction = 0.0


@settings
class C51Settings(DQNSettings):
    name: str = "c51"
    atoms: Annotated[Count, Field(ge=2)] = 51
    """The number of evenly spaced returns in the support of the distribution."""
    v_min: Number = -10.0
    """The lowest return in the support. Lower discounted returns are clipped to it."""
    v_max: Number = 10.0
    """The highest return in the support."""

    def __post_init__(self) -> None:
        if self.v_min >= self.v_max:
            raise BadKey("v_min", f"{self.v_min:g} is not below v_max, {self.v_max:g}")

    def build(self, setup: "Setup", network: NetworkSettings, signals: Signals) -> "Algorithm":
        from mlrl.algorithms.c51 import C51

        return C51(self, setup, network, signals)

    @property
    def scaled_return(self) -> float:
        """Returns fill the support, whatever range was given for it."""
        return max(-self.v_min, self.v_max)

    def support(self) -> "Tensor":
        import torch

        return torch.linspace(self.v_min, self.v_max, self.atoms, dtype=torch.float64)


@settings
class ReinforceSettings(TrainerSettings):
    name: str = "reinforce"
    summary_freq: Count = 10_000
    batch_size: Count = 256
    """Transitions of finished episodes that an update waits for. Twice as many give two gradient steps."""
    buffer_size: Count = 20_480
    """Transitions after which an update also uses episodes that have not finished."""
    learning_rate: NonNegative = 2e-3
    """Adam's step size."""
    learning_rate_schedule: Schedule = "linear"
    """Linear falls to 1e-10."""
    beta: NonNegative = 5e-3
    """The weight of the entropy bonus."""
    baseline: bool = True
    """Whether a learned state value is subtracted from each return. It also bootstraps truncated episodes."""
    max_grad_norm: Positive | None = None
    """The maximum gradient norm. Null does not clip gradients."""

    def __post_init__(self) -> None:
        if self.batch_size > self.buffer_size:
            raise BadKey("batch_size", f"{self.batch_size} is above buffer_size, {self.buffer_size}")

    def build(self, setup: "Setup", network: NetworkSettings, signals: Signals) -> "Algorithm":
        from mlrl.algorithms.reinforce import Reinforce

        return Reinforce(self, setup, network, signals)

    def build_policy(self, spec: BehaviorSpec, network: NetworkSettings) -> "Policy":
        from mlrl.networks.layers import SigmoidLogits

        policy = super().build_policy(spec, network)
        if spec.actions == _TWO_ACTIONS:
            policy.logits = SigmoidLogits(policy.body.size)
        return policy


@settings
class SimpleReinforceSettings(ReinforceSettings):
    name: str = "reinforce_simple"
    beta: NonNegative = 0.0
    baseline: bool = False

    def build_policy(self, spec: BehaviorSpec, network: NetworkSettings) -> "Policy":
        if spec.actions != _TWO_ACTIONS:
            raise InputError(
                f"trainer={self.name} chooses between two actions, and this agent has {spec.actions}. "
                "Use reinforce, reinforce_parallel, ppo or sac."
            )
        return super().build_policy(spec, network)


@settings
class ParallelReinforceSettings(ReinforceSettings):
    num_envs: ClassVar[int] = 4

    name: str = "reinforce_parallel"


@settings
class BCSettings(TrainerSettings):
    offline: ClassVar[bool] = True

    name: str = "bc"
    max_steps: CountOrZero = 200_000
    """Demonstration steps to train on, counting repeats. Linear schedules end here."""
    summary_freq: Count = 20_000
    """Steps between summaries of the metrics, each with the held-out loss."""
    batch_size: Count = 256
    """Demonstration steps in each minibatch."""
    learning_rate: NonNegative = 3e-3
    """Adam's step size."""
    learning_rate_schedule: Schedule = "linear"
    """Linear falls to 1e-10."""
    held_out: Annotated[NonNegative, Field(le=0.5)] = 0.1
    """The fraction of the demonstrations that is kept out of training, to measure the validation loss."""

    def build(self, setup: "Setup", network: NetworkSettings, signals: Signals) -> "PolicyLearner":
        from mlrl.algorithms.bc import BC

        return BC(self, setup, network)


@settings
class CloningSettings(DemoSettings):
    strength: NonNegative = 1.0
    """The learning rate of cloning, as a multiple of the trainer's."""
    steps: CountOrZero = 0
    """Agent steps over which that learning rate falls to 0. 0 keeps it constant."""
    samples_per_update: CountOrZero = 0
    """Demonstration steps in each epoch. 0 uses all, or one minibatch with an off-policy trainer."""
    num_epoch: CountOrZero | None = None
    """Epochs after each of the trainer's updates. Null uses the trainer's `num_epoch`, or else 1."""
    batch_size: CountOrZero | None = None
    """Demonstration steps in each minibatch. Null uses the trainer's `batch_size`."""
