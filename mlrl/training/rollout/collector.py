"""Steps an environment: asks each team's actor for actions, and stores the transitions to learn from."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mlrl.core.errors import NonFiniteStepError
from mlrl.core.samplers import Sampler
from mlrl.core.specs import BehaviorSpec
from mlrl.core.steps import Actions, Actor, Choice, Steps
from mlrl.envs.base import Environment, Stat
from mlrl.experience.store import Experience
from mlrl.training.rollout.episodes import Episodes, EpisodeTracker
from mlrl.utils.clock import awake_seconds

_EMPTY = np.zeros(0, np.int64)


@dataclass(frozen=True)
class ActorAssignment:
    """The actor that plays a team, and what becomes of its transitions."""

    actor: Actor
    experience: Experience | None = None
    """Where they are stored, if anywhere."""
    learning: bool = False
    """Whether they count as training steps."""


PolicyMapping = Callable[[str, int], ActorAssignment]
"""The assignment for a behavior and a team. It is asked at every frame, and a new one applies at once."""


@dataclass(frozen=True, slots=True)
class TeamStep:
    """One team's part of one frame."""

    behavior: str
    team: int
    learning: bool
    steps: Steps
    decisions: int
    began: np.ndarray
    """The agents whose decision began an episode."""
    began_groups: np.ndarray
    ended: Episodes | None
    endings: Steps | None
    """The last steps of those episodes."""
    group_continues: np.ndarray
    """For each ended episode, whether the agent's group plays on without it."""
    choice: Choice | None
    """The actor's output for the decisions."""

    @property
    def mean_reward(self) -> float | None:
        """The mean reward for the agents' last actions. An episode's first decision follows no action."""
        earned = self.steps.reward[self.steps.ending | ~np.isin(self.steps.agent, self.began)]
        return float(earned.mean()) if len(earned) else None


@dataclass(frozen=True, slots=True)
class StepResult:
    """What one frame of a game, or one draw from a dataset, produced."""

    teams: Sequence[TeamStep] = ()
    lost: Sequence[int] = ()
    stats: Sequence[Stat] = ()
    dataset_steps: Mapping[str, int] = field(default_factory=dict)
    """By behavior, how many more samples its algorithm should learn from."""


class Collector:
    def __init__(self, environment: Environment, mapping: PolicyMapping) -> None:
        self.environment = environment
        self.mapping = mapping
        self.seconds = {"environment": 0.0, "inference": 0.0}
        self.agents: dict[str, int] = {}
        """How many agents each behavior had in its first frame."""
        self._teams: dict[tuple[str, int], _Team] = {}

    def step(self) -> StepResult:
        """Receive one frame and send its actions."""
        start = awake_seconds()
        frame = self.environment.receive()
        received = awake_seconds()
        if len(frame.lost):
            self.drop_episodes(frame.lost)
        results: list[TeamStep] = []
        actions = {}
        for behavior, steps in frame.steps.items():
            _require_finite(behavior, self.environment.specs[behavior], steps)
            if behavior not in self.agents:
                self.agents[behavior] = len(np.unique(steps.agent))
            if chosen := self._act(behavior, steps, results):
                actions[behavior] = chosen
        if frame.partial:
            self.mark_partial(frame.partial)
        acted = awake_seconds()
        self.environment.send(actions)
        self.seconds["environment"] += received - start + awake_seconds() - acted
        self.seconds["inference"] += acted - received
        return StepResult(results, frame.lost, frame.stats)

    def play(self, parameters: Mapping[str, Sampler], seed: int | None = None) -> Iterator[StepResult]:
        """Reset the game and step it for as long as the caller iterates. All evaluation goes through it."""
        self.environment.set_parameters(parameters)
        self.reset(seed)
        while True:
            yield self.step()

    def reset(self, seed: int | None = None) -> None:
        self.environment.reset(seed)
        self.drop_episodes()

    def drop_episodes(self, agents: Iterable[int] | None = None) -> None:
        """Abandon these agents' episodes, or everyone's. Their stored transitions are truncated."""
        for team in self._teams.values():
            dropped = team.episodes.agents if agents is None else list(agents)
            team.episodes.drop(dropped)
            if team.assignment.experience is not None:
                team.assignment.experience.cut(dropped)

    def mark_partial(self, agents: Sequence[int] | None = None) -> None:
        """Keep these agents' running episodes, or everyone's, out of all scores."""
        for team in self._teams.values():
            team.episodes.mark_partial(team.episodes.agents if agents is None else agents)

    def running(self, behavior: str) -> list[Episodes]:
        """The unfinished episodes of each of a behavior's teams."""
        return [team.episodes.running() for team in self._teams.values() if team.behavior == behavior]

    def _act(self, behavior: str, steps: Steps, results: list[TeamStep]) -> Actions | None:
        teams = sorted(set(steps.team.tolist()))
        if len(teams) == 1:
            return self._team(behavior, teams[0]).act(steps, results)
        # Each team acts on its own decisions, and the actions then go back into the frame's order.
        by_team = [self._team(behavior, n).act(steps[steps.team == n], results) for n in teams]
        chosen = [actions for actions in by_team if actions]
        if not chosen:
            return None
        order = np.argsort(np.argsort(steps.team[~steps.ending], kind="stable"))
        continuous = np.concatenate([actions.continuous for actions in chosen])
        return Actions(continuous, np.concatenate([actions.discrete for actions in chosen]))[order]

    def _team(self, behavior: str, number: int) -> "_Team":
        assignment = self.mapping(behavior, number)
        team = self._teams.get((behavior, number))
        if team is None:
            team = self._teams[behavior, number] = _Team(behavior, number, assignment)
        elif team.assignment is not assignment:
            team.reassign(assignment)
        return team

    def state_dict(self) -> dict[str, Any]:
        teams = self._teams.values()
        return {"teams": [(team.behavior, team.number, team.episodes.state_dict()) for team in teams]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for behavior, number, episodes in state["teams"]:
            team = self._team(behavior, number)
            team.episodes.load_state_dict(episodes)
            if team.episodes.memory.shape[1] != team.assignment.actor.memory_size:
                team.episodes.clear_memory(team.assignment.actor.memory_size)


class _Team:
    """The agents of one behavior on one team."""

    def __init__(self, behavior: str, number: int, assignment: ActorAssignment) -> None:
        self.behavior = behavior
        self.number = number
        self.assignment = assignment
        self.episodes = EpisodeTracker(assignment.actor.memory_size)

    def reassign(self, assignment: ActorAssignment) -> None:
        if self.assignment.experience is not None:
            self.assignment.experience.cut(self.episodes.agents)
        self.episodes.clear_memory(assignment.actor.memory_size)
        self.episodes.mark_partial(self.episodes.agents)
        self.assignment = assignment

    def act(self, steps: Steps, results: list[TeamStep]) -> Actions | None:
        assignment, episodes = self.assignment, self.episodes
        ended = endings = choice = None
        continues = began = groups = _EMPTY
        decisions, ending = steps, steps.ending
        if np.count_nonzero(ending):
            # An ending with no decision before it, as right after a reset, belongs to no episode.
            slots = episodes.find(steps.agent)
            closing = ending & (slots >= 0)
            if np.count_nonzero(closing):
                endings = steps[closing]
                if assignment.experience is not None:
                    assignment.experience.add_endings(endings, episodes.memory[slots[closing]])
                ended = episodes.end(endings, slots[closing])
                continues = episodes.has_members(endings.group)
            decisions = steps[~ending]
        if count := len(decisions):
            slots, began = episodes.add_decisions(decisions)
            groups = episodes.groups(began) if len(began) else _EMPTY
            memory = episodes.memory.take(slots, axis=0)
            choice = assignment.actor.act(decisions.obs, decisions.action_mask, memory)
            if memory.size:
                episodes.memory[slots] = choice.memory
            if assignment.experience is not None:
                assignment.experience.add_decisions(decisions, choice, memory)
        name, number, learning = self.behavior, self.number, assignment.learning
        results.append(
            TeamStep(name, number, learning, steps, count, began, groups, ended, endings, continues, choice)
        )
        return choice.actions if choice else None


def _is_finite(values: np.ndarray) -> bool:
    """`count_nonzero` costs a third of `all` on small arrays, and this runs several times a frame."""
    return np.count_nonzero(np.isfinite(values)) == values.size


def _require_finite(behavior: str, spec: BehaviorSpec, steps: Steps) -> None:
    for index, values in enumerate(steps.obs):
        if values.dtype != np.uint8 and not _is_finite(values):
            row, *place = np.argwhere(~np.isfinite(values))[0].tolist()
            name = f" ('{spec.sensors[index].name}')" if spec.sensors[index].name else ""
            raise NonFiniteStepError(
                behavior, f"sensor {index}{name} gave {values[row, *place]} at index {place}"
            )
    for name, values in (("reward", steps.reward), ("group reward", steps.group_reward)):
        if not _is_finite(values):
            raise NonFiniteStepError(behavior, f"the game gave a {name} of {values[~np.isfinite(values)][0]}")
