"""Runs any environment as a Unity player, on the game's side of the protocol."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import grpc
import numpy as np

from mlrl.core.errors import MlrlError
from mlrl.core.samplers import Sampler
from mlrl.core.specs import ActionSpec
from mlrl.core.steps import Actions
from mlrl.envs.base import Environment, EnvSettings, Frame, Stat
from mlrl.envs.unity import side_channels
from mlrl.envs.unity.protocol.decode import WireError, read_actions
from mlrl.envs.unity.protocol.encode import write_brain, write_steps
from mlrl.envs.unity.protocol.messages import (
    API_VERSION,
    CAPABILITIES,
    METHOD,
    SERVICE,
    STATUS_CLOSING,
    STATUS_OK,
    Command,
    Proto,
    UnityMessage,
)

PACKAGE_VERSION = "3.0.0"
"""The version of Unity's package that the player behaves like."""
_CLOSE_SECONDS = 5
_HANDSHAKE = {
    "name": "AcademySingleton",
    "communication_version": API_VERSION,
    "package_version": PACKAGE_VERSION,
    "capabilities": CAPABILITIES,
}
_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.minimal_stack", 1),
    ("grpc.enable_retries", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 200),
)


def play(settings: EnvSettings, port: int, timeout: float = 15) -> None:
    """Connect to the trainer on a local `port` and play until it sends a quit command or disconnects.

    Unity tries to connect only once. This waits `timeout` seconds, so that both can be started together.
    """
    with grpc.insecure_channel(f"127.0.0.1:{port}", _OPTIONS) as channel:
        exchange = channel.unary_unary(
            f"/{SERVICE}/{METHOD}", UnityMessage.SerializeToString, UnityMessage.FromString
        )
        handshake = UnityMessage(
            header={"status": STATUS_OK}, unity_output={"rl_initialization_output": _HANDSHAKE}
        )
        try:
            grpc.channel_ready_future(channel).result(timeout)
            reply = exchange(handshake)
        except (grpc.FutureTimeoutError, grpc.RpcError):
            raise MlrlError(f"no trainer is waiting for a player on port {port}. Start one first.") from None
        if reply.header.status != STATUS_OK:
            return
        seed = reply.unity_input.rl_initialization_input.seed % 2**31
        with suppress(grpc.RpcError), settings.build(seed) as env:
            try:
                _ProtocolClient(env, settings).run(exchange)
            except KeyboardInterrupt:
                with suppress(grpc.RpcError):
                    exchange(UnityMessage(header={"status": STATUS_CLOSING}), timeout=_CLOSE_SECONDS)
                raise


@dataclass(frozen=True)
class _DecisionRequest:
    """The decisions that one message requests for a behavior."""

    count: int
    rows: Mapping[str, np.ndarray]
    """The indices of the decisions under each behavior and team key."""


class _ProtocolClient:
    def __init__(self, env: Environment, settings: EnvSettings) -> None:
        self._env = env
        self._names = settings.parameter_names
        self._parameters: dict[str, Sampler] = {}
        self._keys: set[str] = set()

    def run(self, exchange: Callable[[Proto], Proto]) -> None:
        reply = exchange(UnityMessage(header={"status": STATUS_OK}))
        while _continues(reply):
            rl_input = reply.unity_input.rl_input
            self._apply_parameters(rl_input.side_channel)
            frame = self._reset() if rl_input.command == Command.RESET else self._next_frame()
            message, requests = self._write(frame)
            reply = exchange(message)
            self._act(requests, reply.unity_input.rl_input.agent_actions)

    def _act(self, requests: Mapping[str, _DecisionRequest], lists: Mapping[str, Proto]) -> None:
        specs = self._env.specs
        self._env.send(
            {name: _read_reply(request, lists, specs[name].actions) for name, request in requests.items()}
        )

    def _reset(self) -> Frame:
        """After any RESET but the first, Unity runs one all-zero action before it asks for a decision."""
        if not self._keys:
            self._env.reset()
            return self._next_frame()
        self._env.reset_agents()
        deciding = {name: np.count_nonzero(~steps.ending) for name, steps in self._next_frame().steps.items()}
        self._act({name: _DecisionRequest(int(count), {}) for name, count in deciding.items() if count}, {})
        return self._next_frame()

    def _next_frame(self) -> Frame:
        """Skip empty frames, because Unity sends a message only when an agent has a step."""
        stats: list[Stat] = []
        while not (frame := self._env.receive()).steps:
            stats += frame.stats
            self._env.send({})
        return Frame(frame.steps, stats=[*stats, *frame.stats])

    def _apply_parameters(self, data: bytes) -> None:
        frames = side_channels.read_frames(data)
        sent = [
            side_channels.read_parameter(body)
            for channel, body in frames
            if channel == side_channels.PARAMETERS
        ]
        known = {name: sampler for name, sampler in sent if self._names is None or name in self._names}
        if known:
            self._parameters |= known
            self._env.set_parameters(dict(self._parameters))

    def _write(self, frame: Frame) -> tuple[Proto, dict[str, _DecisionRequest]]:
        message = UnityMessage()
        message.header.status = STATUS_OK
        output = message.unity_output
        output.rl_output.side_channel = b"".join(map(side_channels.write_stat, frame.stats))
        for key in self._keys:
            output.rl_output.agentInfos.get_or_create(key)
        requests = {}
        for name, steps in frame.steps.items():
            spec, ending = self._env.specs[name], steps.ending
            if ending.any():
                steps = steps[np.argsort(~ending, kind="stable")]
            deciding = steps.team[np.count_nonzero(ending) :]
            teams, rows = sorted(set(steps.team.tolist())), {}
            for team in teams:
                key = f"{name}?team={team}"
                if key not in self._keys:
                    self._keys.add(key)
                    output.rl_initialization_output.brain_parameters.append(write_brain(key, spec.actions))
                members = steps if len(teams) == 1 else steps[steps.team == team]
                output.rl_output.agentInfos[key].MergeFrom(write_steps(members, spec.sensors))
                rows[key] = (deciding == team).nonzero()[0]
            if len(deciding):
                requests[name] = _DecisionRequest(len(deciding), rows)
        return message, requests


def _continues(reply: Proto) -> bool:
    return reply.header.status == STATUS_OK and reply.unity_input.rl_input.command != Command.QUIT


def _read_reply(request: _DecisionRequest, lists: Mapping[str, Proto], spec: ActionSpec) -> Actions:
    """Keys without actions, as in a reset, get zeros."""
    continuous = np.zeros((request.count, spec.continuous), np.float32)
    discrete = np.zeros((request.count, len(spec.branches)), np.int64)
    for key, rows in request.rows.items():
        if key in lists and lists[key].value:
            actions = read_actions(lists[key], spec)
            if len(actions) != len(rows):
                raise WireError(f"the trainer sent {len(actions)} actions for {len(rows)} agents of '{key}'")
            continuous[rows], discrete[rows] = actions.continuous.clip(-1, 1), actions.discrete
    return Actions(continuous, discrete)
