"""Self-play: one team learns while the others are played by earlier versions, and Elo rates the results."""

import copy
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from mlrl.core.seeding import generator
from mlrl.core.specs import BehaviorSpec
from mlrl.networks.policy import PolicyActor
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.evaluation.matches import match_results
from mlrl.training.rollout.actors import FixedPolicy, load_opponents
from mlrl.training.rollout.collector import ActorAssignment, StepResult, TeamStep
from mlrl.training.settings import TrainingSettings

log = logging.getLogger("mlrl")
ELO = "Self-play/ELO"
WIN_RATE = "Self-play/Win Rate"
LATEST = "<latest>"


def expected_result(rating: float, opponent: float) -> float:
    """Elo (1978): 1 / (1 + 10^((opponent - rating) / 400))."""
    return 1 / (1 + 10 ** ((opponent - rating) / 400))


class OpponentPool:
    """A behavior's opponents and their ratings: the latest policy, its snapshots and external ones."""

    def __init__(self, trainer: BehaviorTrainer, external_opponents: Mapping[str, ActorAssignment]) -> None:
        assert trainer.settings.self_play
        self.trainer = trainer
        self.settings = trainer.settings.self_play
        self.external_opponents = external_opponents
        self.snapshots: dict[str, dict[str, Tensor]] = {}
        self.ratings = dict.fromkeys([LATEST, *external_opponents], self.settings.initial_elo)
        if trainer.inherited_elo is not None:
            self.ratings[LATEST] = trainer.inherited_elo
        self.saved: int | None = None
        """The step of the last snapshot."""

    def save_if_due(self) -> None:
        step, interval = self.trainer.step, self.settings.save_steps
        if self.saved is None or step // interval > self.saved // interval:
            self.saved = step
            self.snapshots[f"<step {step}>"] = copy.deepcopy(self.weights(LATEST))
            self.ratings[f"<step {step}>"] = self.ratings[LATEST]
            self.snapshots = dict(list(self.snapshots.items())[-self.settings.window :])

    def draw(self, rng: np.random.Generator) -> str:
        if rng.random() < self.settings.play_against_latest_model_ratio:
            return LATEST
        names = [*self.snapshots, *self.external_opponents]
        return names[rng.integers(len(names))]

    def weights(self, name: str) -> dict[str, Tensor]:
        return self.trainer.algorithm.policy.state_dict() if name == LATEST else self.snapshots[name]

    def state_dict(self) -> dict[str, Any]:
        return {"snapshots": self.snapshots, "ratings": self.ratings, "saved": self.saved}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.snapshots, self.saved = state["snapshots"], state["saved"]
        self.ratings |= state["ratings"]


@dataclass
class TeamSlot:
    """One behavior on one team, and who plays it while another team learns."""

    pool: OpponentPool
    opponent_actor: PolicyActor
    """Holds a copy of the weights, so that a swap keeps the agents' memories."""
    opponent: str | None = None
    """None until one is drawn, and while the team learns."""
    steps_played: int = 0
    """Steps since that draw."""

    def __post_init__(self) -> None:
        self._assignment = ActorAssignment(self.opponent_actor)

    def assignment(self, rng: np.random.Generator) -> ActorAssignment:
        if self.opponent is None:
            self.opponent, self.steps_played = self.pool.draw(rng), 0
            if self.opponent not in self.pool.external_opponents:
                self.opponent_actor.policy.load_state_dict(self.pool.weights(self.opponent))
        return self.pool.external_opponents.get(self.opponent, self._assignment)


class League:
    """Assigns actors to teams. Behaviors with `self_play` share one learning team. Others always learn."""

    def __init__(self, settings: TrainingSettings, trainers: Mapping[str, BehaviorTrainer]) -> None:
        self.learning: int | None = None
        """The team that learns."""
        self.pools: dict[str, OpponentPool] = {}
        self.slots: dict[tuple[str, int], TeamSlot] = {}
        self.specs: dict[str, BehaviorSpec] = {}
        """The game's behaviors, including those that have no trainer yet."""
        self._settings = settings
        self._trainers = trainers
        self._rng = generator(settings.seed, "self-play")
        self._turn_start: dict[str, int] = {}
        """Each behavior's step when the learning team last changed."""
        self._warned = False
        listed = [each.self_play for each in (settings, *settings.behaviors.values()) if each.self_play]
        names = sorted({name for each in listed for name in each.opponents})
        self._external: dict[str, FixedPolicy] = load_opponents(
            "self_play.opponents", names, settings.run.root
        )

    @property
    def teams(self) -> list[int]:
        return sorted({team for _, team in self.slots})

    def assignment(self, trainer: BehaviorTrainer, team: int) -> ActorAssignment:
        if trainer.settings.self_play is None:
            return trainer.assignment
        slot = self._slot(trainer.name, team)
        if self.learning is None:
            self.learning = team
        return trainer.assignment if team == self.learning else slot.assignment(self._rng)

    def before_step(self) -> None:
        """Make the changes that are due. Call it just before a frame, so that no checkpoint falls between."""
        for pool in self.pools.values():
            pool.save_if_due()
        for slot in self.slots.values():
            if slot.steps_played >= slot.pool.settings.swap_steps:
                slot.opponent, slot.steps_played = None, 0
        if self.slots and self._turn_is_over():
            self._change_team()

    def after_step(self, result: StepResult) -> None:
        for step in result.teams:
            slot = self.slots.get((step.behavior, step.team))
            if slot and step.team != self.learning:
                slot.steps_played += step.decisions
            elif slot and step.learning:
                self._update_ratings(slot.pool, step)

    def _slot(self, behavior: str, team: int) -> TeamSlot:
        if behavior not in self.pools:
            self.pools[behavior] = self._open_pool(self._trainers[behavior])
            self.pools[behavior].save_if_due()
        if (behavior, team) not in self.slots:
            trainer = self._trainers[behavior]
            rng = None if trainer.settings.network.deterministic else self._rng
            opponent_actor = PolicyActor(copy.deepcopy(trainer.algorithm.policy), trainer.compute, rng)
            self.slots[behavior, team] = TeamSlot(self.pools[behavior], opponent_actor)
        return self.slots[behavior, team]

    def _open_pool(self, trainer: BehaviorTrainer) -> OpponentPool:
        assert trainer.settings.self_play
        specs = self.specs | {name: each.spec for name, each in self._trainers.items()}
        external_opponents = {
            name: ActorAssignment(self._external[name].actor(trainer.name, specs, self._rng, False))
            for name in trainer.settings.self_play.opponents
        }
        return OpponentPool(trainer, external_opponents)

    def _learners(self, team: int | None) -> list[OpponentPool]:
        """This team's behaviors that have steps left."""
        pools = [slot.pool for (_, own), slot in self.slots.items() if own == team]
        return [pool for pool in pools if not pool.trainer.finished]

    def _turn_is_over(self) -> bool:
        learners = self._learners(self.learning)
        return not learners or any(
            pool.trainer.step - self._turn_start.get(pool.trainer.name, 0)
            >= (pool.settings.team_change or 5 * pool.settings.save_steps)
            for pool in learners
        )

    def _change_team(self) -> None:
        teams = self.teams
        after = teams.index(self.learning or 0) + 1
        following = next((team for team in teams[after:] + teams[:after] if self._learners(team)), None)
        if following is None:
            return
        if len(teams) == 1 and not self._warned:
            self._warned = True
            log.warning(
                "self_play does nothing: all agents are on one team. Give the sides different team ids."
            )
        self.learning = following
        self._turn_start = {name: pool.trainer.step for name, pool in self.pools.items()}
        for slot in self.slots.values():
            slot.opponent, slot.steps_played = None, 0

    def _update_ratings(self, pool: OpponentPool, step: TeamStep) -> None:
        """As in ML-Agents, each agent's game moves ratings by result - expectation, unless time ran out."""
        aggregator = pool.trainer.aggregator
        opponents = [(slot.pool.ratings, slot.opponent) for slot in self.slots.values() if slot.opponent]
        if step.ended and step.endings is not None and opponents:
            closing, result = ~step.group_continues & ~step.ended.partial, match_results(step.endings)
            if closing.any():
                aggregator.add(WIN_RATE, result[closing].sum(), int(closing.sum()))
            for each in result[closing & step.endings.terminated].tolist():
                opposed = sum(ratings[name] for ratings, name in opponents) / len(opponents)
                change = each - expected_result(pool.ratings[LATEST], opposed)
                pool.ratings[LATEST] += change
                for ratings, name in opponents:
                    ratings[name] -= change / len(opponents)
        aggregator.add(ELO, pool.ratings[LATEST], how="last")

    def state_dict(self) -> dict[str, Any]:
        slots = self.slots.items()
        return {
            "learning": self.learning,
            "turn_began": self._turn_start,
            "rng": self._rng.bit_generator.state,
            "pools": {name: pool.state_dict() for name, pool in self.pools.items()},
            "seats": [
                (*key, slot.opponent, slot.steps_played, slot.opponent_actor.policy.state_dict())
                for key, slot in slots
            ],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """A behavior may have lost its `self_play` since, or an external opponent."""
        for behavior, team, opponent, steps_played, weights in state["seats"]:
            if self._trainers[behavior].settings.self_play:
                slot = self._slot(behavior, team)
                slot.pool.load_state_dict(state["pools"][behavior])
                slot.opponent_actor.policy.load_state_dict(weights)
                if opponent and (opponent.startswith("<") or opponent in slot.pool.external_opponents):
                    slot.opponent, slot.steps_played = opponent, steps_played
        self.learning = (
            state["learning"] if state["learning"] in self.teams else min(self.teams, default=None)
        )
        self._turn_start = state["turn_began"]
        self._rng.bit_generator.state = state["rng"]
