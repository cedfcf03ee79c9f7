"""Stand-ins for a Unity build and for the Editor.

game = build(tmp_path)                                       # 3DBall; pass f"env.path={game}" or --env
game = build(tmp_path, {"name": "basic", "agents": 4})       # any `env` section
game = build(tmp_path, crash_after=5000)                     # dies once; then `game.crashed` is true
game = build(tmp_path, Scripted(specs={"A": VECTOR, "B": CAMERA}))
game = launcher(tmp_path, [sys.executable, "-m", "mlrl", "player", "env=3dball"])

with editor("3dball", stop_after=1000) as port:              # pass env.port, and no env.path
"""

import dataclasses
import json
import os
import pickle
import shlex
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from mlrl.core.settings import settings
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Steps
from mlrl.envs import ENVIRONMENTS
from mlrl.envs.base import Environment, EnvSettings, Frame, Stat
from mlrl.envs.unity.player import play

VECTOR = BehaviorSpec((Sensor((4,), "vector"),), ActionSpec(continuous=2))
CAMERA = BehaviorSpec((Sensor((3, 20, 24), "camera", "uint8"),), ActionSpec(branches=(3, 2)))
CRASH_STATUS = 70

_ROOT = Path(__file__).resolve().parents[2]


@settings
class Scripted(EnvSettings):
    """Behaviors of any shape, with a task that is learnt in a few thousand steps.

    Every observation is filled with a cue, 0 or 1. A decision earns 1 / `length` if its first continuous
    action is above 0, or else its first branch is, just when the cue is 1. So chance scores 0.5, and the
    best is 1. Each environment parameter comes back as a statistic, `Parameter/<name>`.
    """

    name: str = "scripted"
    specs: dict[str, BehaviorSpec] = dataclasses.field(default_factory=lambda: {"Scripted": VECTOR})
    agents: int = 4
    """In each behavior."""
    length: int = 10
    """Decisions in an episode."""
    teams: int = 1
    grouped: bool = False
    """Whether each team is a group, which is rewarded with its members' mean reward."""
    late: dict[str, int] = dataclasses.field(default_factory=dict)
    """For a behavior that is not there at first, the frame in which it appears."""
    step_seconds: float = 0.0
    masked: bool = False
    """Whether the last choice is forbidden when the cue is 1. Taking it then crashes the game."""

    def build(self, seed, logs=None):
        return _ScriptedGame(self, seed)


class _ScriptedGame(Environment):
    def __init__(self, script, seed):
        self.specs = script.specs
        self._script, self._rng, self._parameters, self._frame = script, np.random.default_rng(seed), {}, -1
        self.reset()

    def reset(self, seed=None):
        self._cues, self._ages, self._actions = {}, dict.fromkeys(self.specs, 0), {}

    def set_parameters(self, parameters):
        self._parameters |= parameters

    def send(self, actions):
        self._actions = actions

    def receive(self):
        time.sleep(self._script.step_seconds)
        self._frame += 1
        present = [name for name in self.specs if self._frame >= self._script.late.get(name, 0)]
        stats = [Stat(f"Parameter/{key}", s.draw(self._rng, 1)[0]) for key, s in self._parameters.items()]
        return Frame({name: self._advance(name) for name in present}, stats=stats)

    def _advance(self, name):
        nothing = np.zeros(self._script.agents)
        if name not in self._actions:
            return self._steps(name, nothing)
        actions = self._actions[name]
        if self._script.masked:
            assert (
                actions.discrete[self._cues[name] == 1, -1] < self.specs[name].actions.branches[-1] - 1
            ).all()
        answer = np.hstack([actions.continuous, actions.discrete])[:, 0] > 0
        reward = (answer == self._cues[name]) / self._script.length
        self._ages[name] += 1
        if self._ages[name] % self._script.length:
            return self._steps(name, reward)
        return Steps.concatenate([self._steps(name, reward, ending=True), self._steps(name, nothing)])

    def _steps(self, name, reward, ending=False):
        script, spec, index = self._script, self.specs[name], list(self.specs).index(name)
        cues = self._cues[name] = self._rng.integers(2, size=script.agents)
        team = np.arange(script.agents) % script.teams
        obs = [
            np.multiply.outer(cues, np.full(s.shape, 255 if s.dtype == "uint8" else 1)).astype(s.dtype)
            for s in spec.sensors
        ]
        steps = Steps.of(
            index * script.agents + np.arange(script.agents),
            obs,
            choices=spec.actions.choices,
            reward=reward,
            terminated=np.full(script.agents, ending),
            team=team,
            group=(1 + index * script.teams + team) * script.grouped,
            group_reward=(np.bincount(team, reward) / np.bincount(team))[team] * script.grouped,
        )
        if script.masked:
            steps.action_mask[cues == 1, -1] = False
        return steps


@dataclasses.dataclass(frozen=True)
class Build:
    """Reads as its path."""

    path: Path

    def __str__(self):
        return str(self.path)

    __fspath__ = __str__

    @property
    def crashed(self):
        return self.path.with_suffix(".crashed").exists()

    @property
    def launches(self):
        """The `pid` and `arguments` of each process that `build` has started."""
        record = self.path.with_suffix(".launches")
        return [json.loads(line) for line in record.read_text().splitlines()] if record.exists() else []


def launcher(folder, command, name="Game"):
    """A build that runs `command`, followed by the trainer's arguments."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    command = list(map(str, command))
    if sys.platform == "win32":
        path = Path(folder, f"{name}.cmd").absolute()
        path.write_text(f"@{subprocess.list2cmdline(command)} %*\n", "utf-8")
    else:
        path = Path(folder, f"{name}.x86_64").absolute()
        path.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n', "utf-8")
        path.chmod(0o755)
    return Build(path)


def build(folder, env="3dball", *, crash_after=None, hang_after=None, name="Game"):
    """A build that plays `env`: a name, an `env` section, or settings such as `Scripted`.

    The first of its processes to take `crash_after` decisions dies, and likewise for `hang_after`.
    """
    plan = Path(folder, f"{name}.pickle").absolute()
    start = f"import sys; sys.path.append({str(_ROOT)!r}); from tests.support.players import _main; _main()"
    game = launcher(folder, [sys.executable, "-c", start, plan], name)
    plan.write_bytes(pickle.dumps((ENVIRONMENTS.validate(env), crash_after, hang_after)))
    return game


def _main():
    plan, arguments = Path(sys.argv[1]), sys.argv[2:]
    env, crash_after, hang_after = pickle.loads(plan.read_bytes())
    with plan.with_suffix(".launches").open("a") as record:
        print(json.dumps({"pid": os.getpid(), "arguments": arguments}), file=record)

    def fail_once():
        with suppress(FileExistsError):
            plan.with_suffix(".crashed").touch(exist_ok=False)
            if hang_after:
                threading.Event().wait()
            print("Segmentation fault in the scripted crash", flush=True)
            os._exit(CRASH_STATUS)

    port = int(arguments[arguments.index("--mlagents-port") + 1])
    play(_Watched(env, crash_after or hang_after, fail_once), port)


class _Watched:
    """Settings whose game calls `event` once, when it has been sent `decisions` actions."""

    def __init__(self, env, decisions, event):
        self.parameter_names = env.parameter_names
        self._env, self._left, self._event = env, decisions or float("inf"), event

    def build(self, seed):
        game = self._env.build(seed)
        send = game.send

        def counting_send(actions):
            self._left -= sum(map(len, actions.values()))
            if self._left <= 0:
                self._left = float("inf")
                self._event()
            send(actions)

        game.send = counting_send
        return game


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def editor(env="3dball", *, stop_after=None):
    """Gives a port, and presses Play once a trainer listens. Play stops after `stop_after` decisions."""

    def stop():
        raise KeyboardInterrupt

    def run():
        with suppress(KeyboardInterrupt):
            play(_Watched(ENVIRONMENTS.validate(env), stop_after, stop), port, timeout=120)

    port = free_port()
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    yield port
    thread.join(30)
    assert not thread.is_alive(), "the Editor was never told to stop"
