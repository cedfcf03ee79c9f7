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
from mlrl.training.evaluation.matches import results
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


class Pool:
    """One behavior's opponents by name, and their ratings: the latest policy, its snapshots, and guests."""

    def __init__(self, trainer: BehaviorTrainer, guests: Mapping[str, ActorAssignment]) -> None:
        assert trainer.settings.self_play
        self.trainer = trainer
        self.settings = trainer.settings.self_play
        self.guests = guests
        self.snapshots: dict[str, dict[str, Tensor]] = {}
        self.ratings = dict.fromkeys([LATEST, *guests], self.settings.initial_elo)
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
        names = [*self.snapshots, *self.guests]
        return names[rng.integers(len(names))]

    def weights(self, name: str) -> dict[str, Tensor]:
        return self.trainer.algorithm.policy.state_dict() if name == LATEST else self.snapshots[name]

    def state_dict(self) -> dict[str, Any]:
        return {"snapshots": self.snapshots, "ratings": self.ratings, "saved": self.saved}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.snapshots, self.saved = state["snapshots"], state["saved"]
        self.ratings |= state["ratings"]


@dataclass
class Seat:
    """One behavior on one team, and who plays it while another team learns."""

    pool: Pool
    stand_in: PolicyActor
    """Holds a copy of the weights, so that a swap keeps the agents' memories."""
    opponent: str | None = None
    """None until one is drawn, and while the team learns."""
    played: int = 0
    """Steps since that draw."""

    def __post_init__(self) -> None:
        self._role = ActorAssignment(self.stand_in)

    def role(self, rng: np.random.Generator) -> ActorAssignment:
        if self.opponent is None:
            self.opponent, self.played = self.pool.draw(rng), 0
            if self.opponent not in self.pool.guests:
                self.stand_in.policy.load_state_dict(self.pool.weights(self.opponent))
        return self.pool.guests.get(self.opponent, self._role)


class League:
    """Says who plays each team. Behaviors with `self_play` share one learning team. Others always learn."""

    def __init__(self, settings: TrainingSettings, trainers: Mapping[str, BehaviorTrainer]) -> None:
        self.learning: int | None = None
        """The team that learns."""
        self.pools: dict[str, Pool] = {}
        self.seats: dict[tuple[str, int], Seat] = {}
        self.specs: dict[str, BehaviorSpec] = {}
        """The game's behaviors, with those that have no trainee yet."""
        self._settings = settings
        self._trainees = trainers
        self._rng = generator(settings.seed, "self-play")
        self._turn_began: dict[str, int] = {}
        """Each behavior's step when the learning team last changed."""
        self._warned = False
        listed = [each.self_play for each in (settings, *settings.behaviors.values()) if each.self_play]
        names = sorted({name for each in listed for name in each.opponents})
        self._guests: dict[str, FixedPolicy] = load_opponents("self_play.opponents", names, settings.run.root)

    @property
    def teams(self) -> list[int]:
        return sorted({team for _, team in self.seats})

    def role(self, behavior: str, team: int) -> ActorAssignment:
        trainer = self._trainees[behavior]
        if trainer.settings.self_play is None:
            return trainer.role(team)
        seat = self._seat(behavior, team)
        if self.learning is None:
            self.learning = team
        return trainer.role(team) if team == self.learning else seat.role(self._rng)

    def arrange(self) -> None:
        """Make the changes that are due. Call it just before a frame, so that no checkpoint falls between."""
        for pool in self.pools.values():
            pool.save_if_due()
        for seat in self.seats.values():
            if seat.played >= seat.pool.settings.swap_steps:
                seat.opponent, seat.played = None, 0
        if self.seats and self._turn_is_over():
            self._change_team()

    def count(self, harvest: StepResult) -> None:
        for played in harvest.played:
            seat = self.seats.get((played.behavior, played.team))
            if seat and played.team != self.learning:
                seat.played += played.decisions
            elif seat and played.learning:
                self._rate(seat.pool, played)

    def _seat(self, behavior: str, team: int) -> Seat:
        if behavior not in self.pools:
            self.pools[behavior] = self._open_pool(self._trainees[behavior])
            self.pools[behavior].save_if_due()
        if (behavior, team) not in self.seats:
            trainer = self._trainees[behavior]
            rng = None if trainer.settings.network.deterministic else self._rng
            stand_in = PolicyActor(copy.deepcopy(trainer.algorithm.policy), trainer.compute, rng)
            self.seats[behavior, team] = Seat(self.pools[behavior], stand_in)
        return self.seats[behavior, team]

    def _open_pool(self, trainer: BehaviorTrainer) -> Pool:
        assert trainer.settings.self_play
        specs = self.specs | {name: each.spec for name, each in self._trainees.items()}
        guests = {
            name: ActorAssignment(self._guests[name].actor(trainer.name, specs, self._rng, False))
            for name in trainer.settings.self_play.opponents
        }
        return Pool(trainer, guests)

    def _learners(self, team: int | None) -> list[Pool]:
        """This team's behaviors that have steps left."""
        pools = [seat.pool for (_, own), seat in self.seats.items() if own == team]
        return [pool for pool in pools if not pool.trainer.finished]

    def _turn_is_over(self) -> bool:
        learners = self._learners(self.learning)
        return not learners or any(
            pool.trainer.step - self._turn_began.get(pool.trainer.name, 0)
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
        self._turn_began = {name: pool.trainer.step for name, pool in self.pools.items()}
        for seat in self.seats.values():
            seat.opponent, seat.played = None, 0

    def _rate(self, pool: Pool, played: TeamStep) -> None:
        """As in ML-Agents, each agent's game moves ratings by result - expectation, unless time ran out."""
        meter = pool.trainer.meter
        rivals = [(seat.pool.ratings, seat.opponent) for seat in self.seats.values() if seat.opponent]
        if played.ended and played.endings is not None and rivals:
            closing, result = ~played.outlived & ~played.ended.partial, results(played.endings)
            if closing.any():
                meter.add(WIN_RATE, result[closing].sum(), int(closing.sum()))
            for each in result[closing & played.endings.terminated].tolist():
                opposed = sum(ratings[name] for ratings, name in rivals) / len(rivals)
                change = each - expected_result(pool.ratings[LATEST], opposed)
                pool.ratings[LATEST] += change
                for ratings, name in rivals:
                    ratings[name] -= change / len(rivals)
        meter.add(ELO, pool.ratings[LATEST], how="last")

    def state_dict(self) -> dict[str, Any]:
        seats = self.seats.items()
        return {
            "learning": self.learning,
            "turn_began": self._turn_began,
            "rng": self._rng.bit_generator.state,
            "pools": {name: pool.state_dict() for name, pool in self.pools.items()},
            "seats": [
                (*key, seat.opponent, seat.played, seat.stand_in.policy.state_dict()) for key, seat in seats
            ],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """A behavior may have lost its `self_play` since, or a guest."""
        for behavior, team, opponent, played, weights in state["seats"]:
            if self._trainees[behavior].settings.self_play:
                seat = self._seat(behavior, team)
                seat.pool.load_state_dict(state["pools"][behavior])
                seat.stand_in.policy.load_state_dict(weights)
                if opponent and (opponent.startswith("<") or opponent in seat.pool.guests):
                    seat.opponent, seat.played = opponent, played
        self.learning = (
            state["learning"] if state["learning"] in self.teams else min(self.teams, default=None)
        )
        self._turn_began = state["turn_began"]
        self._rng.bit_generator.state = state["rng"]
