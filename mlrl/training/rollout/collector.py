"""Plays an environment: asks each team's actor for actions, and stores the rows that are learnt from."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlrl.core.errors import NonFiniteError
from mlrl.core.specs import BehaviorSpec
from mlrl.core.steps import Actions, Actor, Steps
from mlrl.envs.base import Environment, Stat
from mlrl.experience.store import Experience
from mlrl.training.rollout.episodes import Episodes, Roster
from mlrl.utils.clock import awake_seconds

_NOBODY = np.zeros(0, np.int64)


@dataclass(frozen=True)
class ActorAssignment:
    """Who plays a team, and where its rows go. With no experience, nothing learns from them."""

    actor: Actor
    experience: Experience | None = None


PolicyMapping = Callable[[str, int], ActorAssignment]
"""The role for a behavior's name and a team. Asked at every frame; a different role takes over at once."""


@dataclass(frozen=True, slots=True)
class TeamStep:
    """One team's part in one frame."""

    behavior: str
    team: int
    learning: bool
    decisions: int
    began: np.ndarray
    """The agents whose decision opened an episode."""
    ended: Episodes | None
    endings: Steps | None
    """The last rows of those episodes."""
    outlived: np.ndarray = field(default_factory=lambda: _NOBODY)
    """For each of them, whether the agent's group plays on without it."""
    began_groups: np.ndarray = field(default_factory=lambda: _NOBODY)
    """The group of each agent in `began`."""
    frame: Steps | None = None
    """All the team's rows."""

    @property
    def mean_reward(self) -> float | None:
        """What the agents' last actions earned. An episode's first decision follows no action."""
        if self.frame is None:
            return None
        earned = self.frame.reward[self.frame.ending | ~np.isin(self.frame.agent, self.began)]
        return float(earned.mean()) if len(earned) else None


@dataclass(frozen=True, slots=True)
class StepResult:
    """What one frame brought."""

    played: Sequence[TeamStep]
    lost: Sequence[int] = ()
    stats: Sequence[Stat] = ()


class Collector:
    def __init__(self, environment: Environment, cast: PolicyMapping) -> None:
        self.environment = environment
        self.cast = cast
        self.seconds = {"environment": 0.0, "inference": 0.0}
        self.agents: dict[str, int] = {}
        """How many agents each behavior had in its first frame."""
        self._teams: dict[tuple[str, int], _Team] = {}

    def advance(self) -> StepResult:
        """Receive one frame and answer it."""
        start = awake_seconds()
        frame = self.environment.receive()
        received = awake_seconds()
        if len(frame.lost):
            self.forget(frame.lost)
        played: list[TeamStep] = []
        actions = {}
        for behavior, steps in frame.steps.items():
            _require_finite(behavior, self.environment.specs[behavior], steps)
            if behavior not in self.agents:
                self.agents[behavior] = len(np.unique(steps.agent))
            if answer := self._play(behavior, steps, played):
                actions[behavior] = answer
        if frame.partial:
            self.mark_partial(frame.partial)
        answered = awake_seconds()
        self.environment.send(actions)
        self.seconds["environment"] += received - start + awake_seconds() - answered
        self.seconds["inference"] += answered - received
        return StepResult(played, frame.lost, frame.stats)

    def reset(self, seed: int | None = None) -> None:
        self.environment.reset(seed)
        self.forget()

    def forget(self, agents: Iterable[int] | None = None) -> None:
        """Break off these agents' episodes, or everyone's. Their open rows become endings that bootstrap."""
        for team in self._teams.values():
            gone = team.roster.agents if agents is None else list(agents)
            team.roster.forget(gone)
            if team.role.experience is not None:
                team.role.experience.cut(gone)

    def mark_partial(self, agents: Sequence[int] | None = None) -> None:
        """Keep these agents' running episodes, or everyone's, out of all scores."""
        for team in self._teams.values():
            team.roster.mark_partial(team.roster.agents if agents is None else agents)

    def running(self) -> Iterator[tuple[str, Episodes]]:
        """Each team's behavior and unfinished episodes."""
        for (behavior, _), team in self._teams.items():
            yield behavior, team.roster.running()

    def _play(self, behavior: str, steps: Steps, played: list[TeamStep]) -> Actions | None:
        teams = sorted(set(steps.team.tolist()))
        if len(teams) == 1:
            return self._team(behavior, teams[0]).play(steps, played)
        # Each team answers for its own decisions, which then go back into the frame's order.
        answers = [self._team(behavior, n).play(steps[steps.team == n], played) for n in teams]
        given = [answer for answer in answers if answer]
        if not given:
            return None
        order = np.argsort(np.argsort(steps.team[~steps.ending], kind="stable"))
        continuous = np.concatenate([answer.continuous for answer in given])
        return Actions(continuous, np.concatenate([answer.discrete for answer in given]))[order]

    def _team(self, behavior: str, number: int) -> "_Team":
        role = self.cast(behavior, number)
        team = self._teams.get((behavior, number))
        if team is None:
            team = self._teams[behavior, number] = _Team(behavior, number, role)
        elif team.role is not role:
            team.hand_over(role)
        return team

    def state_dict(self) -> dict[str, Any]:
        teams = self._teams.values()
        return {"teams": [(team.behavior, team.number, team.roster.state_dict()) for team in teams]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for behavior, number, roster in state["teams"]:
            team = self._team(behavior, number)
            team.roster.load_state_dict(roster)
            if team.roster.memory.shape[1] != team.role.actor.memory_size:
                team.roster.clear_memory(team.role.actor.memory_size)


class _Team:
    """The agents of one behavior on one team."""

    def __init__(self, behavior: str, number: int, role: ActorAssignment) -> None:
        self.behavior = behavior
        self.number = number
        self.role = role
        self.roster = Roster(role.actor.memory_size)

    def hand_over(self, role: ActorAssignment) -> None:
        if self.role.experience is not None:
            self.role.experience.cut(self.roster.agents)
        self.roster.clear_memory(role.actor.memory_size)
        self.roster.mark_partial(self.roster.agents)
        self.role = role

    def play(self, steps: Steps, played: list[TeamStep]) -> Actions | None:
        experience, roster = self.role.experience, self.roster
        ended = endings = actions = None
        outlived = began = groups = _NOBODY
        frame, ending = steps, steps.ending
        if np.count_nonzero(ending):
            # An ending with no decision before it, as right after a reset, belongs to no episode.
            slots = roster.find(steps.agent)
            closing = ending & (slots >= 0)
            if np.count_nonzero(closing):
                endings = steps[closing]
                if experience is not None:
                    experience.add_endings(endings, roster.memory[slots[closing]])
                ended = roster.end(endings, slots[closing])
                outlived = roster.playing(endings.group)
            steps = steps[~ending]
        if len(steps):
            slots, began = roster.decide(steps)
            groups = roster.groups(began) if len(began) else _NOBODY
            memory = roster.memory.take(slots, axis=0)
            choice = self.role.actor.act(steps.obs, steps.action_mask, memory)
            if memory.size:
                roster.memory[slots] = choice.memory
            if experience is not None:
                experience.add_decisions(steps, choice, memory)
            actions = choice.actions
        learning = experience is not None
        played.append(
            TeamStep(
                self.behavior,
                self.number,
                learning,
                len(steps),
                began,
                ended,
                endings,
                outlived,
                groups,
                frame,
            )
        )
        return actions


def _is_finite(values: np.ndarray) -> bool:
    """`count_nonzero` costs a third of `all` on small arrays, and this runs several times a frame."""
    return np.count_nonzero(np.isfinite(values)) == values.size


def _require_finite(behavior: str, spec: BehaviorSpec, steps: Steps) -> None:
    for index, values in enumerate(steps.obs):
        if values.dtype != np.uint8 and not _is_finite(values):
            row, *place = np.argwhere(~np.isfinite(values))[0].tolist()
            name = f" ('{spec.sensors[index].name}')" if spec.sensors[index].name else ""
            raise NonFiniteError(
                f"{behavior}: sensor {index}{name} gave {values[row, *place]} at index {place}"
            )
    for name, values in (("reward", steps.reward), ("group reward", steps.group_reward)):
        if not _is_finite(values):
            raise NonFiniteError(f"{behavior}: the game gave a {name} of {values[~np.isfinite(values)][0]}")
