"""The trainer's half of the conversation with one player, from its greeting on."""

from collections.abc import Iterator, Mapping, Sequence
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
    read_action_spec,
    read_sensors,
    read_steps,
    require_sane,
    split_key,
)
from mlrl.envs.unity.protocol.encode import write_actions
from mlrl.envs.unity.protocol.messages import (
    API_VERSION,
    CAPABILITIES,
    CARRY_ON,
    Command,
    Proto,
    UnityMessage,
)
from mlrl.envs.unity.settings import UnitySettings

_PACKAGE_VERSION = "0.20.0"
"""What the trainer calls itself. Package 1.0 warns about or refuses any later one; the rest ignore it."""


class Roster:
    """What the sessions of one environment share: the behaviors, and ids that are never used twice."""

    def __init__(self) -> None:
        self.specs: dict[str, BehaviorSpec] = {}
        self._blocks = 0

    def id_block(self) -> int:
        """The first of 2**32 new ids, enough for every int32 that Unity can send."""
        self._blocks += 1
        return self._blocks << 32

    def declare(self, key: str, spec: BehaviorSpec) -> None:
        known = self.specs.setdefault(split_key(key)[0], spec)
        if not known.fits(spec) or [s.dtype for s in known.sensors] != [s.dtype for s in spec.sensors]:
            raise WireError(
                f"agents of '{key}' have {spec}, but others of that behavior have {known}. They must have "
                "the same sensors, compression and actions, or different behavior names."
            )


@dataclass
class _Brain:
    """One team of one behavior. An agent that moves to another keeps its id in Unity, but not here."""

    behavior: str
    team: int
    sensors: Sequence[WireSensor]
    choices: int
    first_id: int
    playing: set[int] = field(default_factory=set)
    restarted: set[int] = field(default_factory=set)
    """The agents whose next episode begins after the last reset or change of parameters."""
    asked: int = 0
    """The number of decisions in the last message."""


class Session:
    def __init__(self, settings: UnitySettings, hello: Proto, seed: int, worker: int, roster: Roster) -> None:
        self.package: str = hello.package_version
        self.communicator: str = hello.communication_version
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
        self._newest_id = -1
        """Unity numbers its agents upwards as they are enabled."""
        self._newest_old_id: int | None = -1
        """The last to be enabled before a reset or change of parameters. None until the message after it."""
        self._settings, self._seed, self._worker, self._roster = settings, seed, worker, roster
        self._first_group = roster.id_block()
        self._actions: dict[str, ActionSpec] = {}
        self._brains: dict[str, _Brain] = {}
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

    def welcome(self) -> Proto:
        """The reply to the greeting."""
        terms = {
            "seed": self._seed,
            "communication_version": API_VERSION,
            "package_version": _PACKAGE_VERSION,
            "capabilities": CAPABILITIES,
            "num_areas": self._settings.num_areas,
        }
        return UnityMessage(header={"status": CARRY_ON}, unity_input={"rl_initialization_input": terms})

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        """Queue those that changed: sending a sampler again would restart its draws."""
        for name, sampler in parameters.items():
            if self._parameters.get(name) != sampler:
                self._parameters[name], self._parameters_pending = sampler, True
                seed = derive_seed(self._seed, name) if sampler.seed == -1 else sampler.seed + self._worker
                self._outbox += side_channels.write_parameter(name, sampler, seed % 2**31)

    def drop_episodes(self) -> list[int]:
        """Forget the open episodes, and name their agents."""
        agents = [agent for brain in self._brains.values() for agent in brain.playing]
        for brain in self._brains.values():
            brain.playing.clear()
            brain.asked = 0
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
            if key not in self._brains and lists[key].value:
                self._brains[key] = self._meet(key, lists[key].value[0])
        self.partial = []
        steps = [] if self.resetting else list(self._steps(lists))
        if steps and self._newest_old_id is None:
            self._newest_old_id = self._newest_id
        return steps, stats

    def reply(self, actions: Mapping[str, Actions], taken: dict[str, int]) -> Proto:
        """Answer the last message. `taken` counts each behavior's actions that other replies have used."""
        message = UnityMessage()
        message.header.status = CARRY_ON
        reply = message.unity_input.rl_input
        reply.command = Command.RESET if self.resetting else Command.STEP
        own = (side_channels.write_frame(c.id, payload) for c in self._channels for payload in c.send())
        reply.side_channel = self._outbox + b"".join(own)
        if self.started and (self.resetting or self._parameters_pending):
            self._newest_old_id = None
            for brain in self._brains.values():
                brain.restarted = set(brain.playing)
        self.started, self.resetting, self._parameters_pending, self._outbox = True, False, False, b""
        for key, brain in self._brains.items():
            if brain.asked:
                start = taken.get(brain.behavior, 0)
                taken[brain.behavior], brain.asked = start + brain.asked, 0
                rows = actions[brain.behavior][start : taken[brain.behavior]]
                reply.agent_actions[key].MergeFrom(write_actions(rows))
        return message

    def _meet(self, key: str, info: Proto) -> _Brain:
        if key not in self._actions:
            raise WireError(f"the game sent agents of '{key}' without saying what actions they take")
        sensors, actions = read_sensors(info, self.package, self._settings.pixel_order), self._actions[key]
        with _blaming(key):
            require_sane(sensors, actions)
        self._roster.declare(key, BehaviorSpec(tuple(wire.sensor for wire in sensors), actions))
        return _Brain(*split_key(key), sensors, actions.choices, self._roster.id_block())

    def _steps(self, lists: Mapping[str, Proto]) -> Iterator[tuple[str, Steps]]:
        for key, brain in self._brains.items():
            if key in lists and lists[key].value:
                with _blaming(key):
                    steps = read_steps(lists[key], brain.sensors, brain.choices, brain.team)
                    np.add(steps.agent, brain.first_id, out=steps.agent)
                    steps.group[steps.group != 0] += self._first_group
                    steps, began = _track(brain, steps)
                if began:
                    self._find_partial(brain, began)
                if len(steps):
                    yield brain.behavior, steps

    def _find_partial(self, brain: _Brain, began: set[int]) -> None:
        """RESET leaves a round that a controller owns, and stacked frames, so it starts no whole episode.

        And an episode begins some steps before its first decision, so it may still have old parameters.
        """
        self._newest_id = max(self._newest_id, max(began) - brain.first_id)
        newest_old = self._newest_id if self._newest_old_id is None else self._newest_old_id
        old = {agent for agent in began - brain.restarted if agent - brain.first_id <= newest_old}
        brain.restarted |= old
        self.partial += began if self._parameters_pending else old


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except WireError as error:
        raise WireError(f"behavior '{split_key(key)[0]}': {error}") from None


def _track(brain: _Brain, steps: Steps) -> tuple[Steps, set[int]]:
    """Note who is playing, endings first.

    Returns the steps without the endings of episodes that never began, and the agents that begin one.
    """
    ending = steps.ending
    orphans = []
    for row in ending.nonzero()[0]:
        try:
            brain.playing.remove(steps.agent[row])
        except KeyError:
            orphans.append(row)
    deciding = set(steps.agent[~ending].tolist())
    began = deciding - brain.playing
    brain.playing |= began
    brain.asked = len(deciding)
    if brain.asked != len(steps) - np.count_nonzero(ending):
        raise WireError("an agent asked for two decisions at once")
    return steps[np.delete(np.arange(len(steps)), orphans)] if orphans else steps, began
