"""The trainer's side of the protocol with one player, from the handshake on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from mlrl.core.errors import MlrlError
from mlrl.core.samplers import Sampler
from mlrl.core.seeding import derive_seed
from mlrl.core.specs import ActionSpec, BehaviorSpec
from mlrl.core.steps import Actions, Steps
from mlrl.envs.base import Stat
from mlrl.envs.unity import side_channels
from mlrl.envs.unity.protocol.decode import (
    WireError,
    WireSensor,
    check_sizes,
    read_action_spec,
    read_sensors,
    read_steps,
    split_key,
)
from mlrl.envs.unity.protocol.encode import write_actions
from mlrl.envs.unity.protocol.messages import (
    API_VERSION,
    CAPABILITIES,
    STATUS_OK,
    Command,
    Proto,
    UnityMessage,
)
from mlrl.envs.unity.transport.settings import PlayerSettings

_PACKAGE_VERSION = "0.20.0"
"""The trainer version that mlrl reports. Package 1.0 objects to later versions, and the others ignore it."""


class BehaviorRegistry:
    """The behavior specs and the id ranges that all connections of an environment share."""

    def __init__(self) -> None:
        self.specs: dict[str, BehaviorSpec] = {}
        self._blocks = 0

    def reserve_ids(self) -> int:
        """Reserve 2**32 ids, enough for every int32 that Unity can send, and return their offset."""
        self._blocks += 1
        return self._blocks << 32

    def register(self, key: str, spec: BehaviorSpec) -> None:
        known = self.specs.setdefault(split_key(key)[0], spec)
        if not known.fits(spec) or [s.dtype for s in known.sensors] != [s.dtype for s in spec.sensors]:
            raise WireError(
                f"agents of '{key}' have {spec}, but others of that behavior have {known}. They must have "
                "the same sensors, compression and actions, or different behavior names."
            )


@dataclass
class _TeamState:
    """One team of one behavior. An agent that changes team keeps its id in Unity, but gets a new one here."""

    behavior: str
    number: int
    sensors: Sequence[WireSensor]
    choices: int
    id_offset: int
    playing: set[int] = field(default_factory=set)
    decisions: int = 0
    """The number of decisions in the last message."""


class _PartialEpisodeDetector:
    """Tracks which episodes may have begun before the last reset or parameter change.

    Unity's RESET does not restart a round that a controller owns, and it keeps stacked frames, so the episode
    that follows it is partial. An episode also begins some steps before its first decision, so it can have
    old parameters even if that decision arrives after the change.

    Unity numbers agents in the order that they are enabled. Agents with a higher id than any in the first
    message after the change are new, and their first episode is whole.
    """

    def __init__(self) -> None:
        self._newest_id = -1
        self._newest_old_id: int | None = -1
        """The highest id from before the last change. It is None until the next steps arrive."""
        self._restarted: set[int] = set()
        """Agents whose next episode begins after the last change."""

    def on_change(self, playing: Iterable[int]) -> None:
        """Record a reset or a parameter change, with the agents whose episodes continue through it."""
        self._newest_old_id, self._restarted = None, set(playing)

    def find(self, began: set[int], id_offset: int) -> set[int]:
        """The agents in `began` whose episode is partial. Their ids are Unity's plus `id_offset`."""
        self._newest_id = max(self._newest_id, max(began) - id_offset)
        newest_old = self._newest_id if self._newest_old_id is None else self._newest_old_id
        old = {agent for agent in began - self._restarted if agent - id_offset <= newest_old}
        self._restarted |= old
        return old

    def on_steps_read(self) -> None:
        """Call this after `find` has seen every behavior of a message that has steps."""
        if self._newest_old_id is None:
            self._newest_old_id = self._newest_id


class PlayerConnection:
    """Decodes one player's messages and builds the replies. It does no I/O."""

    def __init__(
        self, settings: PlayerSettings, handshake: Proto, seed: int, index: int, registry: BehaviorRegistry
    ) -> None:
        self.package: str = handshake.package_version
        self.communicator: str = handshake.communication_version
        if self.communicator.partition(".")[0] != API_VERSION.partition(".")[0]:
            raise MlrlError(
                f"version mismatch: the game speaks communicator API {self.communicator} (Unity package "
                f"{self.package or 'unknown'}), and mlrl speaks 1.0 to 1.5. "
                "Use com.unity.ml-agents 1.0 or later, with an API of 1.x."
            )
        self.started = False
        """Whether the handshake is over."""
        self.resetting = True
        """Whether the next reply resets the game, which makes the steps in the next message stale."""
        self.partial: list[int] = []
        """The agents of the last message whose first decision joins an episode that was under way."""
        self._parameters_pending = False
        self._detector = _PartialEpisodeDetector()
        self._settings, self._seed, self._index, self._registry = settings, seed, index, registry
        self._group_offset = registry.reserve_ids()
        self._actions: dict[str, ActionSpec] = {}
        self._teams: dict[str, _TeamState] = {}
        self._parameters: dict[str, Sampler] = {}
        self._channels = [side_channels.StatsChannel(), *(kind() for kind in settings.side_channel_classes())]
        self._outbox = side_channels.write_engine(
            settings.width,
            settings.height,
            settings.quality_level,
            settings.time_scale,
            settings.target_frame_rate,
            settings.capture_frame_rate,
        )

    def handshake_reply(self) -> Proto:
        initialization = {
            "seed": self._seed,
            "communication_version": API_VERSION,
            "package_version": _PACKAGE_VERSION,
            "capabilities": CAPABILITIES,
            "num_areas": self._settings.num_areas,
        }
        return UnityMessage(
            header={"status": STATUS_OK}, unity_input={"rl_initialization_input": initialization}
        )

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        """Queue only the changed parameters, because resending a sampler would restart its random
        sequence."""
        for name, sampler in parameters.items():
            if self._parameters.get(name) != sampler:
                self._parameters[name], self._parameters_pending = sampler, True
                seed = derive_seed(self._seed, name) if sampler.seed == -1 else sampler.seed + self._index
                self._outbox += side_channels.write_parameter(name, sampler, seed % 2**31)

    def drop_episodes(self) -> list[int]:
        """Drop the unfinished episodes and return their agents."""
        agents = self._playing()
        for team in self._teams.values():
            team.playing.clear()
            team.decisions = 0
        return agents

    def read(self, output: Proto) -> tuple[list[tuple[str, Steps]], list[Stat]]:
        """The steps of a `UnityOutput`, each with its behavior, and its statistics."""
        for brain in output.rl_initialization_output.brain_parameters:
            self._actions[brain.brain_name] = read_action_spec(brain)
        stats = [
            stat
            for channel_id, payload in side_channels.read_frames(output.rl_output.side_channel)
            for channel in self._channels
            if channel.id == channel_id
            for stat in channel.receive(payload) or ()
        ]
        lists = output.rl_output.agentInfos
        for key in sorted(lists):
            if key not in self._teams and lists[key].value:
                self._teams[key] = self._add_team(key, lists[key].value[0])
        self.partial = []
        steps = [] if self.resetting else list(self._steps(lists))
        if steps:
            self._detector.on_steps_read()
        return steps, stats

    def reply(self, actions: Mapping[str, Actions], taken: dict[str, int]) -> Proto:
        """Build the reply to the last message. `taken` counts each behavior's actions that were already
        sent."""
        message = UnityMessage()
        message.header.status = STATUS_OK
        reply = message.unity_input.rl_input
        reply.command = Command.RESET if self.resetting else Command.STEP
        custom = (side_channels.write_frame(c.id, payload) for c in self._channels for payload in c.send())
        reply.side_channel = self._outbox + b"".join(custom)
        if self.started and (self.resetting or self._parameters_pending):
            self._detector.on_change(self._playing())
        self.started, self.resetting, self._parameters_pending, self._outbox = True, False, False, b""
        for key, team in self._teams.items():
            if team.decisions:
                start = taken.get(team.behavior, 0)
                taken[team.behavior], team.decisions = start + team.decisions, 0
                rows = actions[team.behavior][start : taken[team.behavior]]
                reply.agent_actions[key].MergeFrom(write_actions(rows))
        return message

    def _playing(self) -> list[int]:
        return [agent for team in self._teams.values() for agent in team.playing]

    def _add_team(self, key: str, info: Proto) -> _TeamState:
        if key not in self._actions:
            raise WireError(f"the game sent agents of '{key}' without saying what actions they take")
        sensors, actions = read_sensors(info, self.package, self._settings.pixel_order), self._actions[key]
        with _naming_behavior(key):
            check_sizes(sensors, actions)
        self._registry.register(key, BehaviorSpec(tuple(wire.sensor for wire in sensors), actions))
        return _TeamState(*split_key(key), sensors, actions.choices, self._registry.reserve_ids())

    def _steps(self, lists: Mapping[str, Proto]) -> Iterator[tuple[str, Steps]]:
        for key, team in self._teams.items():
            if key in lists and lists[key].value:
                with _naming_behavior(key):
                    steps = read_steps(lists[key], team.sensors, team.choices, team.number)
                    np.add(steps.agent, team.id_offset, out=steps.agent)
                    steps.group[steps.group != 0] += self._group_offset
                    steps, began = _track_episodes(team, steps)
                if began:
                    old = self._detector.find(began, team.id_offset)
                    self.partial += began if self._parameters_pending else old
                if len(steps):
                    yield team.behavior, steps


@contextmanager
def _naming_behavior(key: str) -> Iterator[None]:
    try:
        yield
    except WireError as error:
        raise WireError(f"behavior '{split_key(key)[0]}': {error}") from None


def _track_episodes(team: _TeamState, steps: Steps) -> tuple[Steps, set[int]]:
    """Update the set of playing agents, handling final steps first.

    Returns the steps without the final steps of episodes that never began, and the agents that start an
    episode.
    """
    ending = steps.ending
    orphans = []
    for row in ending.nonzero()[0]:
        try:
            team.playing.remove(steps.agent[row])
        except KeyError:
            orphans.append(row)
    deciding = set(steps.agent[~ending].tolist())
    began = deciding - team.playing
    team.playing |= began
    team.decisions = len(deciding)
    if team.decisions != len(steps) - np.count_nonzero(ending):
        raise WireError("an agent asked for two decisions at once")
    return steps[np.delete(np.arange(len(steps)), orphans)] if orphans else steps, began
