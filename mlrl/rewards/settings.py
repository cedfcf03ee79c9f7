"""The settings of every reward signal. Each imports torch only when it builds."""

from abc import ABC, abstractmethod
from dataclasses import field, replace
from typing import TYPE_CHECKING

from mlrl.core.settings import (
    Fraction,
    FractionOrAuto,
    NonNegative,
    Number,
    settings,
)
from mlrl.demos.settings import DemoSettings
from mlrl.networks.settings import NetworkSettings

if TYPE_CHECKING:
    from mlrl.rewards.base import RewardSignal, Setup


@settings
class RewardSignalSettings(ABC):
    gamma: FractionOrAuto = 0.99
    """The discount factor for future rewards. PPO and POCA fit `auto` to the game, and others use 0.99."""
    strength: Number = 1.0
    """The factor by which this signal's rewards are multiplied."""

    @abstractmethod
    def build(self, setup: "Setup") -> "RewardSignal": ...

    def check(self) -> None:  # noqa: B027
        """Raise `InputError` for a missing file, before any environment starts."""


@settings
class ExtrinsicSettings(RewardSignalSettings):
    def build(self, setup: "Setup") -> "RewardSignal":
        from mlrl.rewards.base import Extrinsic

        return Extrinsic(self)


@settings
class LearnedSettings(RewardSignalSettings):
    learning_rate: NonNegative = 3e-4
    """Adam's step size, which stays constant."""
    network: NetworkSettings = field(default_factory=NetworkSettings)
    """The signal's own encoder. It sees one step at a time, so `memory` has no effect."""

    @property
    def network_without_memory(self) -> NetworkSettings:
        return replace(self.network, memory=None)


@settings
class CuriositySettings(LearnedSettings):
    forward_share: Fraction = 0.2
    """The forward model's weight in the loss, the paper's beta. Near 1, familiar steps get little reward."""

    def build(self, setup: "Setup") -> "RewardSignal":
        from mlrl.rewards.curiosity import Curiosity

        return Curiosity(self, setup)


@settings
class RNDSettings(LearnedSettings):
    learning_rate: NonNegative = 1e-4
    """Adam's step size. Higher values make the reward for an observation fade sooner."""

    def build(self, setup: "Setup") -> "RewardSignal":
        from mlrl.rewards.rnd import RND

        return RND(self, setup)


@settings
class GAILSettings(DemoSettings, LearnedSettings):
    use_actions: bool = False
    """Whether the discriminator also sees the action, and whether it ended the episode."""
    use_vail: bool = False
    """Whether the discriminator's features pass through a variational bottleneck (VAIL)."""
    gradient_penalty: NonNegative = 10.0
    """The weight of the penalty on gradient norms of the discriminator's logit above 1."""

    def build(self, setup: "Setup") -> "RewardSignal":
        from mlrl.rewards.gail import GAIL

        return GAIL(self, setup)
