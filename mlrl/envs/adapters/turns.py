"""One copy of a PettingZoo game, parallel or turn-based, as a stream of decisions and endings."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

from mlrl.core.errors import InputError
from mlrl.envs.adapters.spaces import MASK, find_mask
from mlrl.envs.adapters.validation import as_flag, as_reward, reset_result, short_repr, step_result
from mlrl.envs.adapters.wrappers import pettingzoo_mask


class Turn(NamedTuple):
    """One agent's step result, in the order of `AECEnv.last`."""

    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    info: Mapping[str, Any]

    @classmethod
    def checked(cls, observation: Any, reward: Any, terminated: Any, truncated: Any, info: Any) -> "Turn":
        flags = as_flag(terminated, "terminated"), as_flag(truncated, "truncated")
        return cls(observation, as_reward(reward), *flags, info)

    @property
    def ending(self) -> bool:
        return self.terminated or self.truncated


def is_turn_based(game: Any) -> bool:
    return hasattr(game, "agent_iter")


class TurnStream:
    """Steps one copy of a game. `begin` resets the game and returns the result of its `reset`."""

    def __init__(self, game: Any, begin: Callable[[], Any]) -> None:
        self._game, self._reset_game = game, begin
        self._turn_based = is_turn_based(game)
        self._mask = pettingzoo_mask(game)
        self._open: dict[Any, Turn] = {}
        """The latest decision of every agent whose episode has not ended."""
        self._early_rewards: dict[Any, float] = {}

    def play(self, actions: dict[Any, Any]) -> Iterator[tuple[Any, Turn]]:
        """Step until an agent needs an action, starting a new episode if this one ends."""
        if actions:
            play = self._step_aec if self._turn_based else self._step_parallel
            yield from self._track(play(actions))
        if not actions or not self._game.agents:
            yield from self._track(self._first_turns())

    def _first_turns(self) -> dict[Any, Turn]:
        start = self._reset_game()
        if self._turn_based:
            return self._step_aec({})
        observations, infos = reset_result(start)
        _require_by_agent(observations=observations)
        return {
            agent: Turn(observations.get(agent), 0, False, False, infos.get(agent, {}))
            for agent in self._game.agents
        }

    def _step_parallel(self, actions: dict[Any, Any]) -> dict[Any, Turn]:
        game = self._game
        observations, rewards, terminations, truncations, infos = step_result(game.step(actions))
        _require_by_agent(
            observations=observations,
            rewards=rewards,
            terminations=terminations,
            truncations=truncations,
            infos=infos,
        )
        playing = set(game.agents)
        return {
            agent: Turn.checked(
                observations.get(agent),
                rewards.get(agent, 0),
                terminations.get(agent, False),
                truncations.get(agent, False) or agent not in playing,
                infos.get(agent, {}),
            )
            for agent in dict.fromkeys([*actions, *game.agents])
        }

    def _step_aec(self, actions: dict[Any, Any]) -> dict[Any, Turn]:
        """An AEC game sums each agent's rewards between its turns, and gives terminated agents a last
        turn."""
        game = self._game
        for action in actions.values():
            game.step(action)
        turns = {}
        while game.agents:
            turn = turns[game.agent_selection] = Turn.checked(*step_result(game.last()))
            if not turn.ending:
                break
            game.step(None)
        return turns

    def _track(self, turns: dict[Any, Turn]) -> Iterator[tuple[Any, Turn]]:
        """Give exactly one final step to each agent that has made a decision, and none to the others."""
        open_turns, playing = self._open, set(self._game.agents)
        for agent in open_turns:
            if agent not in playing and agent not in turns:
                turns[agent] = Turn(None, 0, False, True, {})
        for agent, turn in turns.items():
            if agent in open_turns:
                turn = turn._replace(reward=turn.reward + self._early_rewards.pop(agent, 0))
            elif turn.ending:
                continue
            else:
                # The reward of a first decision is ignored, so it is added to the agent's next step.
                self._early_rewards[agent], turn = turn.reward, turn._replace(reward=0)
            if turn.ending:
                last = open_turns.pop(agent)
                # Copied, since the reset that may follow is free to reuse the game's arrays.
                final = deepcopy(last.observation if turn.observation is None else turn.observation)
                turn = turn._replace(observation=final)
            else:
                if self._mask and find_mask(turn.observation, turn.info) is None:
                    turn = turn._replace(info={MASK: deepcopy(self._mask(agent))})
                open_turns[agent] = turn
            yield agent, turn


def _require_by_agent(**results: Any) -> None:
    for name, result in results.items():
        if not isinstance(result, dict | Mapping):
            raise InputError(
                f"the game gave the {name} {short_repr(result)}, and not a dict with a key for each agent."
            )
