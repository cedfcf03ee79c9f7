"""PettingZoo games, parallel or turn-based (AEC). Agents with equal spaces share a behavior."""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import field
from functools import partial
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from mlrl.core.errors import InputError, suggest
from mlrl.core.settings import Count, CountOrZero, settings
from mlrl.core.specs import BehaviorSpec
from mlrl.core.steps import Steps
from mlrl.envs.adapters.base import Adapter
from mlrl.envs.adapters.info import episode_stats
from mlrl.envs.adapters.settings import AdapterSettings
from mlrl.envs.adapters.spaces import SpaceConverter
from mlrl.envs.adapters.turns import Turn, TurnStream, is_turn_based
from mlrl.envs.adapters.validation import quit_error
from mlrl.envs.adapters.wrappers import layers, refuse_running_statistics
from mlrl.envs.base import Frame, Stat
from mlrl.utils.imports import import_games, is_trusted
from mlrl.utils.shell import extra_hint, install_command


class _Agent(NamedTuple):
    """An agent of one copy of the game."""

    id: int
    copy: int
    name: Any
    behavior: str
    team: int
    group: int


def _role(agent: Any) -> str:
    """`adversary` for `adversary_0`."""
    return re.sub(r"(?<=\D)[_-]?\d+$", "", str(agent)).rstrip("_-")


class PettingZooEnvironment(Adapter):
    """Runs `copies` games created by `factory`. The keys of `teams` and `groups` are agent names or roles.

    If all agents have equal spaces, their behavior is called `behavior`. Otherwise behaviors are named by
    role.
    """

    def __init__(
        self,
        factory: Callable[[], Any],
        behavior: str,
        copies: int = 1,
        seed: int = 0,
        teams: Mapping[str, int] | None = None,
        groups: Mapping[str, int] | None = None,
        share: range | None = None,
    ) -> None:
        super().__init__(factory, behavior, copies, seed, share)
        game = self.games[0]
        for wrapper in list(layers(game))[:-1]:
            refuse_running_statistics(wrapper)
        agents = getattr(game, "possible_agents", [])
        self._teams, self._groups = dict(teams or {}), dict(groups or {})
        for key, table in (("teams", self._teams), ("groups", self._groups)):
            _check_agents(key, table, agents)
        if is_turn_based(game) and len(agents) == 2 and not teams:
            self._teams = {str(agent): team for team, agent in enumerate(agents)}

        self.specs: dict[str, BehaviorSpec] = {}
        self._converters: dict[str, SpaceConverter] = {}
        self._agents: list[dict[Any, _Agent]] = [{} for _ in self.games]
        self._copies, self._listed = copies, len(agents)
        spaces = [(game.observation_space(agent), game.action_space(agent)) for agent in agents]
        if spaces and all(pair == spaces[0] for pair in spaces):
            self._add_behavior(behavior, self._new_converter(*spaces[0]))
        for copy in range(len(self.games)):
            for agent in agents:
                self._agent(copy, agent)

    def _add_behavior(self, name: str, converter: SpaceConverter) -> None:
        self._converters[name] = converter
        self.specs[name] = converter.spec

    def _agent(self, copy: int, agent: Any) -> _Agent:
        agents = self._agents[copy]
        if agent not in agents:
            game, name, role = self.games[copy], str(agent), _role(agent)
            spaces = game.observation_space(agent), game.action_space(agent)
            behavior = next((key for key, known in self._converters.items() if known.spaces == spaces), None)
            index, number, listed = len(agents), self._share[copy], len(agents) < self._listed
            if behavior is None:
                if not listed and len(self.games) < self._copies:
                    raise InputError(
                        f"the agent '{name}' has spaces of its own, and is not in possible_agents. "
                        "Add it there, or set env.workers=1."
                    )
                behavior = name if role in self.specs else role
                self._add_behavior(behavior, self._new_converter(*spaces))
            team = self._teams.get(name, self._teams.get(role, 0))
            group = self._groups.get(name, self._groups.get(role, 0))
            group_id = group * self._copies + number if group else 0
            agent_id = number * self._listed + index if listed else index * self._copies + number
            agents[agent] = _Agent(agent_id, copy, agent, behavior, team, group_id)
        return agents[agent]

    def reset(self, seed: int | None = None) -> None:
        super().reset(seed)
        self._turns = [
            TurnStream(game, partial(self._reset_game, copy)) for copy, game in enumerate(self.games)
        ]
        self._deciding: dict[str, list[_Agent]] = {}

    def converter(self, behavior: str) -> SpaceConverter:
        return self._converters[behavior]

    def _next_frame(self) -> Frame:
        actions: list[dict[Any, Any]] = [{} for _ in self.games]
        for behavior, batch in (self._actions or {}).items():
            translated = self._converters[behavior].actions(batch)
            for entry, action in zip(self._deciding[behavior], translated, strict=True):
                actions[entry.copy][entry.name] = action

        rows: dict[str, list[tuple[_Agent, Turn]]] = defaultdict(list)
        stats: list[Stat] = []
        for copy, answers in enumerate(actions):
            for agent, turn in self._turns[copy].play(answers):
                entry = self._agent(copy, agent)
                rows[entry.behavior].append((entry, turn))
                if turn.ending:
                    stats += episode_stats(turn.info, entry.behavior, entry.id)
        for behavior, turns in rows.items():
            turns.sort(key=lambda row: not row[1].ending)
            self._deciding[behavior] = [entry for entry, turn in turns if not turn.ending]
        return Frame(
            {behavior: self._steps(behavior, turns) for behavior, turns in rows.items()}, stats=stats
        )

    def _steps(self, behavior: str, rows: list[tuple[_Agent, Turn]]) -> Steps:
        agents, turns = zip(*rows, strict=True)
        observations, rewards, terminations, truncations, infos = zip(*turns, strict=True)
        converter = self._converters[behavior]
        terminated = np.array(terminations, bool)
        return Steps.of(
            np.array([entry.id for entry in agents]),
            converter.observations(list(observations)),
            action_mask=converter.masks(observations, infos),
            reward=np.array(rewards),
            terminated=terminated,
            truncated=np.array(truncations, bool) & ~terminated,
            team=np.array([entry.team for entry in agents]),
            group=np.array([entry.group for entry in agents]),
        )


def _check_agents(key: str, table: Mapping[str, int], agents: list[Any]) -> None:
    known = {*map(str, agents), *map(_role, agents)}
    for name in table:
        if known and name not in known:
            raise InputError(f"env.{key}.{name}: the game has no such agent. {suggest(name, known)}")


def _short_name(game: str) -> str:
    """`tictactoe_v3` for `classic/tictactoe-v3` and `classic.tictactoe_v3`."""
    return re.sub(r"-v(?=\d+$)", "_v", re.split("[./:]", game)[-1])


def _module_factory(module: Any, name: str) -> Callable[..., Any] | None:
    """The module's game class called `name`, or else its `parallel_env`, `env` or `raw_env` function.

    Other functions are not looked up by name, because a config file could then call arbitrary code.
    """
    from pettingzoo import AECEnv, ParallelEnv

    named = getattr(module, name, None)
    if isinstance(named, type) and issubclass(named, AECEnv | ParallelEnv):
        return named
    return next(
        filter(callable, (getattr(module, key, None) for key in ("parallel_env", "env", "raw_env"))), None
    )


@settings
class PettingZooSettings(AdapterSettings):
    name: str = "pettingzoo"
    teams: dict[str, CountOrZero] = field(default_factory=dict)
    """The team of each agent (`adversary_0`) or role (`adversary`). Unlisted agents are in team 0.

    If it is empty, the two players of a turn-based game are teams 0 and 1.
    """
    groups: dict[str, Count] = field(default_factory=dict)
    """The group of each agent or role, for cooperative trainers such as POCA. Unlisted agents have none."""

    def check(self) -> None:
        self._find()

    def open(self, seed: int, share: range | None = None) -> PettingZooEnvironment:
        create = self._find()

        def make() -> Any:
            with self._reporting_bad_kwargs():
                return create(**self.kwargs)

        return PettingZooEnvironment(make, self.behavior, self.num_envs, seed, self.teams, self.groups, share)

    def registration(self) -> object | None:
        create = self._find()
        entry_point = getattr(getattr(create, "__self__", None), "entry_point", None)
        built_in = isinstance(entry_point, str) and entry_point.startswith("pettingzoo.")
        return create if built_in or is_trusted(self._full_id.rpartition(":")[0]) else None

    @property
    def _full_id(self) -> str:
        return re.sub(r"^mpe2[./]", "mpe2:", self.id)

    def _find(self) -> Callable[..., Any]:
        """The game's factory, from PettingZoo's registry or else its module. The parallel API is
        preferred."""
        try:
            from pettingzoo import aec_registry, parallel_registry
        except ImportError:
            hint = extra_hint("pettingzoo")
            raise InputError(f"env=pettingzoo needs PettingZoo 1.28 or later. {hint}") from None
        game = import_games(self._full_id)
        specs = {**aec_registry, **parallel_registry}
        spec = specs.get(re.sub(r"_v(?=\d+$)", "-v", game.replace(".", "/")))
        by_name = {_short_name(key): spec for key, spec in specs.items()}
        spec = spec or by_name.get(_short_name(game))
        if spec is None:
            if create := _module_factory(sys.modules.get(self.id.rpartition(":")[0]), game):
                return create
            raise self._unknown_id(
                _short_name(game), by_name, "call pettingzoo.register, or define parallel_env or env"
            )
        if isinstance(spec.entry_point, str):
            try:
                resolve_name(spec.entry_point)
            except SystemExit as request:
                raise quit_error(request) from None
            except ImportError as error:
                hint = install_command(f"pettingzoo[{spec.namespace}]")
                raise InputError(f"env.id={self.id}: {error}. Try: {hint}") from None
        return spec.make

    @property
    def behavior(self) -> str:
        return _short_name(self.id)

    @property
    def label(self) -> str:
        return f"pettingzoo/{self.behavior}"
