"""Plants one fault in any game of one behavior, by changing what passes between the game and the trainer."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np

from mlrl.core.samplers import Sampler
from mlrl.core.settings import settings
from mlrl.core.steps import Actions, Steps
from mlrl.envs.base import Environment, EnvSettings, Frame
from mlrl.envs.builtin.simulation import Simulation


class Healthy(Environment):
    """Changes nothing. A fault overrides `change`, `send` or `receive`."""

    finding = ""
    overrides: tuple[str, ...] = ()
    """The settings under which it is a fault."""

    def __init__(self, game: Environment) -> None:
        self.game, self.specs = game, game.specs

    def change(self, steps: Steps) -> Steps:
        return steps

    def reset(self, seed: int | None = None) -> None:
        self.game.reset(seed)
        self.rng, self.frame = np.random.default_rng(seed), -1

    def receive(self) -> Frame:
        self.frame += 1
        return Frame({name: self.change(steps) for name, steps in self.game.receive().steps.items()})

    def send(self, actions: Mapping[str, Actions]) -> None:
        self.game.send(actions)

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        self.game.set_parameters(parameters)

    def close(self) -> None:
        self.game.close()


def paying(steps: Steps, reward: np.ndarray) -> Steps:
    return replace(steps, reward=reward.astype(np.float32))


def seeing(steps: Steps, change: Callable[[np.ndarray], np.ndarray]) -> Steps:
    return replace(steps, obs=tuple(change(values).astype(np.float32) for values in steps.obs))


def without_endings(steps: Steps) -> Steps:
    """The game restarts unannounced, and the next decision gets the ending's reward."""
    earned = np.bincount(steps.agent, steps.reward)
    decisions = steps[~steps.ending]
    return paying(decisions, earned[decisions.agent])


def all_ending(decisions: Steps) -> Steps:
    return Steps.concatenate([replace(decisions, terminated=np.ones(len(decisions), bool)), decisions])


class NoReward(Healthy):
    finding = "no_reward"

    def change(self, steps: Steps) -> Steps:
        return paying(steps, 0 * steps.reward)


class RareReward(Healthy):
    """One episode in 100 is rewarded."""

    finding = "rare_reward"

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self.endings = 90

    def change(self, steps: Steps) -> Steps:
        numbers = self.endings + np.cumsum(steps.ending)
        self.endings = numbers[-1]
        return paying(steps, steps.ending & (numbers % 100 == 0))


class EndingPays(Healthy):
    finding = "ending_pays"

    def change(self, steps: Steps) -> Steps:
        return paying(steps, -0.1 - 1.0 * steps.terminated)


class HugeRewards(Healthy):
    finding, overrides = "reward_scale", ("tuned=none",)

    def change(self, steps: Steps) -> Steps:
        return paying(steps, 1000 * np.sign(steps.reward))


class TinyRewards(HugeRewards):
    def change(self, steps: Steps) -> Steps:
        return paying(steps, 1e-4 * np.sign(steps.reward))


class HugeObservations(Healthy):
    finding, overrides = "observation_scale", ("tuned=none",)

    def change(self, steps: Steps) -> Steps:
        return seeing(steps, lambda values: 1000 * values)


class TinyObservations(HugeObservations):
    def change(self, steps: Steps) -> Steps:
        return seeing(steps, lambda values: 1e-5 * values)


class Blind(Healthy):
    finding = "constant_observations"

    def change(self, steps: Steps) -> Steps:
        return seeing(steps, np.zeros_like)


class Stale(Healthy):
    finding = "stale_observations"

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self.first: dict[int, np.ndarray] = {}

    def change(self, steps: Steps) -> Steps:
        seen = []
        for agent, values, ending in zip(steps.agent.tolist(), steps.obs[0], steps.ending, strict=True):
            seen.append(self.first.pop(agent) if ending else self.first.setdefault(agent, values))
        return replace(steps, obs=(np.array(seen),))


class DeadAction(Healthy):
    """The last action is replaced by a random one, so the game goes on as usual."""

    finding = "dead_action"

    def send(self, actions: Mapping[str, Actions]) -> None:
        ((name, chosen),) = actions.items()
        continuous, discrete = chosen.continuous.copy(), chosen.discrete.copy()
        if branches := self.specs[name].actions.branches:
            discrete[:, -1] = self.rng.integers(branches[-1], size=len(chosen))
        else:
            continuous[:, -1] = self.rng.uniform(-1, 1, len(chosen))
        self.game.send({name: Actions(continuous, discrete)})


class IgnoredAction(Healthy):
    """The first action is always 0."""

    finding = "dead_action"

    def send(self, actions: Mapping[str, Actions]) -> None:
        ((name, chosen),) = actions.items()
        continuous, discrete = chosen.continuous.copy(), chosen.discrete.copy()
        (continuous if continuous.size else discrete)[:, 0] = 0
        self.game.send({name: Actions(continuous, discrete)})


class Endless(Healthy):
    finding = "endless_episodes"

    def change(self, steps: Steps) -> Steps:
        return without_endings(steps)


class Instant(Healthy):
    finding = "instant_episodes"

    def change(self, steps: Steps) -> Steps:
        return all_ending(without_endings(steps))


class FixedSeed(gymnasium.Wrapper):
    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        return self.env.reset(seed=7, options=options)


class IdenticalStarts(Healthy):
    finding = "identical_starts"

    def __init__(self, game: Environment) -> None:
        super().__init__(game)
        if not isinstance(game, Simulation):
            game.games = [FixedSeed(each) for each in game.games]
            return
        begin = game.begin

        def begin_alike(arenas: np.ndarray) -> None:
            rng = game.rng
            for arena in arenas:
                game.rng = np.random.default_rng(7)
                begin(np.array([arena]))
            game.rng = rng

        game.begin = begin_alike


class WorldPositions(Healthy):
    """Areas stand in rows of four, and the first two observations are offset by ten times their size."""

    finding = "uneven_areas"

    def change(self, steps: Steps) -> Steps:
        if self.frame == 0:
            self.spacing = 10 * max(1.0, np.abs(steps.obs[0][:, :2]).max())
        offset = np.zeros_like(steps.obs[0])
        offset[:, 0], offset[:, 1] = steps.agent % 4, steps.agent // 4
        return seeing(steps, lambda values: values + self.spacing * offset)


class LateReward(Healthy):
    """Episodes last 400 decisions, and everything that they earn is paid at the end."""

    finding, overrides = "short_horizon", ("reward_signal.extrinsic.gamma=0.99",)

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self.owed: dict[int, float] = defaultdict(float)

    def change(self, steps: Steps) -> Steps:
        steps = without_endings(steps)
        for agent, reward, values in zip(steps.agent.tolist(), steps.reward, steps.obs[0], strict=True):
            self.owed[agent] += reward + 1e-3 * np.tanh(values[0])  # Or CartPole would always pay 400.
        if self.frame % 400 or not self.frame:
            return paying(steps, 0 * steps.reward)
        return all_ending(paying(steps, np.array([self.owed.pop(agent) for agent in steps.agent.tolist()])))


class NotFinite(Healthy):
    finding = "not_finite"

    def change(self, steps: Steps) -> Steps:
        return seeing(steps, lambda values: np.where(self.rng.random(values.shape) < 1e-4, np.nan, values))


class Silent(Healthy):
    finding = "no_decisions"

    def receive(self) -> Frame:
        time.sleep(0.2)
        return Frame()

    def send(self, actions: Mapping[str, Actions]) -> None:
        pass


FAULTS: dict[str, type[Healthy]] = {
    fault.__name__: fault for child in Healthy.__subclasses__() for fault in (child, *child.__subclasses__())
}


@settings
class PlantedSettings(EnvSettings):
    game: object = None
    """The settings of the healthy game."""
    fault: str = ""
    replays: bool = True
    """False hides that the game repeats itself for a seed, as Unity's games do not."""

    def build(self, seed: int, logs: Path | None = None) -> Environment:
        game = replace(self.game, num_envs=self.num_envs).build(seed)
        planted = FAULTS.get(self.fault, Healthy)(game)
        planted.reseeds = self.replays
        return planted
