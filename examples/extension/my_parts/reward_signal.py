"""A reward signal: `reward_signal=[extrinsic,progress]`. It pays for each rise in one observed number."""

from mlrl.core.settings import CountOrZero, Fraction, settings
from mlrl.rewards.base import RewardSignal, RewardSignalSettings


@settings
class ProgressSettings(RewardSignalSettings):
    gamma: Fraction = 0.5
    index: CountOrZero = 0
    """The number's place in the first sensor."""

    def build(self, setup):
        return Progress(self)


class Progress(RewardSignal):
    def __init__(self, settings):
        super().__init__(settings)
        self.index = settings.index

    def score(self, experience, rows):
        values = experience["obs_0"][:, self.index]
        return values[experience["next"][rows]] - values[rows]
