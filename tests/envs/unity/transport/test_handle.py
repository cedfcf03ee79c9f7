"""Players that are really launched."""

import os
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
import psutil
import pytest

from mlrl.core.errors import EnvironmentClosed, MlrlError
from mlrl.core.samplers import Constant, Uniform
from mlrl.core.steps import Actions
from mlrl.envs.unity import environment
from mlrl.envs.unity.settings import UnitySettings
from tests.support.binaries import pe
from tests.support.players import CAMERA, VECTOR, Scripted, build, launcher
from tests.support.wire import frames

SLEEPER = """
import os, subprocess, sys, time
child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"])
print("Loading the first scene", flush=True)
open("pids.partial", "w").write(f"{os.getpid()} {child.pid}")
os.replace("pids.partial", "pids")
time.sleep(600)
"""
QUITTER = """
import sys, grpc
sys.path.append(sys.argv[1])
from tests.support import wire
port = sys.argv[sys.argv.index("--mlagents-port") + 1]
call = grpc.insecure_channel(f"localhost:{port}").unary_unary(wire.PATH, wire.UnityMessage.SerializeToString)
for message in (wire.hello(), wire.header(), wire.infos([wire.info(0)], [wire.brain()]), wire.header(400)):
    call(message)
"""
ROOT = Path(__file__).resolve().parents[4]


def script(code, *arguments):
    return launcher("build", [sys.executable, "-c", code, *arguments])


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def sleepers():
    until(Path("pids").exists)
    return [int(pid) for pid in Path("pids").read_text().split()]


def first_steps(env):
    return next(frame.steps for frame in frames(env) if frame.steps)


def set_timeout(env, seconds):
    """Once a player is up, since a busy machine can take any time to start one."""
    object.__setattr__(env._settings, "timeout_wait", seconds)


@pytest.mark.slow
def test_players_share_frames_and_each_agent_gets_its_own_action(start, tmp_path):
    game = build("my gäme", Scripted(specs={"A": VECTOR, "B": CAMERA}, teams=2, grouped=True, late={"B": 3}))
    env = start(game, num_envs=2, no_graphics_monitor=True, args=["--level", "a b"])
    env.set_parameters({"mass": Uniform()})
    endings, groups, most = {}, set(), 0
    while len(endings) < 16 or most < 8:
        time.sleep(0.005)  # A trainer that thinks finds both players waiting.
        frame, actions = env.receive(), {}
        for name, steps in frame.steps.items():
            endings |= dict(zip(steps.agent[steps.ending], steps.reward[steps.ending], strict=True))
            groups |= set(steps.group)
            cue = steps.obs[0].reshape(len(steps), -1)[~steps.ending, :2] > 0
            none = cue[:, :0]
            actions[name] = Actions(cue * 2.0 - 1, none * 1) if name == "A" else Actions(none * 1.0, cue * 1)
            most = max(most, len(cue))
        env.send(actions)
        np.testing.assert_allclose(list(endings.values()), 0.1)
    assert env.specs == {"A": VECTOR, "B": CAMERA}
    assert len(groups) == 8
    assert [player.seed(7) for player in env._players] == [7, 8]
    env.close()

    headless, drawn = sorted((launch["arguments"] for launch in game.launches), key=len, reverse=True)
    assert headless[:3] == ["-nographics", "-batchmode", "--mlagents-port"] and drawn[0] == "--mlagents-port"
    assert drawn[2:] == ["-logFile", str(tmp_path / "logs" / "Player-0.log"), "--level", "a b"]
    assert all(gone(launch["pid"]) for launch in game.launches)


@pytest.mark.slow
def test_a_crash_cuts_only_that_players_episodes(start, caplog):
    game = build("build", Scripted(step_seconds=0.01))
    env = start(game, num_envs=2)
    env.set_parameters({"mass": Constant(value=3)})
    before = set()
    for frame in frames(env):
        before.update(*(steps.agent.tolist() for steps in frame.steps.values()))
        if len(before) == 8:
            break
    psutil.Process(game.launches[0]["pid"]).kill()
    lost = set(next(frame.lost for frame in frames(env) if frame.lost))
    assert len(lost) == 4 and lost < before
    assert "Restarting it" in caplog.text
    after = set()
    for frame in frames(env):
        assert not frame.lost
        if frame.steps:
            after.update(frame.steps["Scripted"].agent.tolist())
            assert len(frame.stats) == len(set(frame.steps["Scripted"].agent)) // 4, "each knows the lesson"
        if len(after) == 8:
            break
    assert after & before == before - lost
    assert len(game.launches) == 3


@pytest.mark.parametrize("limit", ["max_lifetime_restarts", "restarts_rate_limit_n"])
def test_past_a_limit_a_crash_ends_the_run_with_the_log(start, limit):
    env = start(build("build", Scripted(), crash_after=10), **{limit: 0})
    with pytest.raises(
        MlrlError, match=f"exited with status 70.*env.{limit}.*\n  Segmentation fault"
    ) as error:
        list(frames(env))
    assert error.type is MlrlError


@pytest.mark.slow
def test_a_player_that_hangs_is_killed_and_restarted(start, caplog):
    game = build("build", Scripted(), hang_after=10)
    env = start(game)
    first = first_steps(env)["Scripted"].agent.tolist()
    set_timeout(env, 0.5)
    assert sorted(next(frame.lost for frame in frames(env) if frame.lost)) == first
    set_timeout(env, 60)
    assert "no agent asked for a decision in 0.5 s" in caplog.text
    assert gone(game.launches[0]["pid"])
    assert first_steps(env)["Scripted"].agent[0] not in first


def test_a_silent_player_is_told_from_one_that_never_connected(start):
    env = start(build("build", Scripted(late={"Scripted": 2**30}, step_seconds=0.1)))
    next(frame for frame in frames(env) if env.facts())
    set_timeout(env, 0.3)
    with pytest.raises(
        MlrlError, match=r"is connected, but no agent asked for a decision.*Behavior Type.*Run In Background"
    ):
        list(frames(env))


def test_a_player_that_never_connects_is_killed_with_its_children(start):
    env = start(script(SLEEPER), timeout_wait=0.1)
    pids = sleepers()
    with pytest.raises(MlrlError, match=r"made no connection to port .*\n  Loading the first scene"):
        list(frames(env))
    until(lambda: all(map(gone, pids)))


def test_a_dead_process_shows_the_end_of_unitys_log(start):
    code = "import sys; open(sys.argv[-1], 'wb').write(b'noise\\n' * 9999 + b'no \\xff libGL'); sys.exit(3)"
    with pytest.raises(MlrlError, match="exited with status 3 before it connected") as error:
        list(frames(start(script(code))))
    assert str(error.value).endswith("no \ufffd libGL") and len(str(error.value)) < 500


def test_a_build_for_another_system_cannot_be_started(start):
    Path("Game").write_bytes(pe())
    Path("Game").chmod(0o755)
    with pytest.raises(MlrlError, match="Game cannot be started"):
        start("Game")


def test_a_player_bypasses_proxies_and_closing_it_ends_the_run_cleanly(start, port, monkeypatch):
    for name in ("no_proxy", "NO_PROXY", "no_grpc_proxy"):
        monkeypatch.delenv(name, raising=False)
    for name in ("http_proxy", "https_proxy", "grpc_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{port}")
    with pytest.raises(EnvironmentClosed, match="quit"):
        list(frames(start(script(QUITTER, ROOT), max_lifetime_restarts=0)))


def test_a_config_cannot_hand_an_interpreter_a_script(start):
    with pytest.raises(MlrlError, match="before it connected"):
        list(frames(start(sys.executable, args=["-c", "open('ran', 'w')"])))
    assert not Path("ran").exists()


def test_an_evaluation_player_may_sit_idle_for_long(tmp_path, monkeypatch):
    game = build("build", Scripted())
    with UnitySettings(path=str(game), num_envs=4).for_evaluation(10).build(0, tmp_path) as env:
        env.reset(0)
        first_steps(env)
        clock = environment.awake_seconds
        monkeypatch.setattr(environment, "awake_seconds", lambda: clock() + 86400)
        # A player's silence is measured only in a frame that it has not answered.
        player = psutil.Process(game.launches[0]["pid"])
        player.suspend()
        env.reset(1)
        assert not any(frame.lost for frame in islice(frames(env), 2))
        player.resume()
        steps = [frame.steps["Scripted"] for frame in islice(filter(lambda f: f.steps, frames(env)), 10)]
    assert [each.ending.any() for each in steps] == [False] * 9 + [True], "one zero action follows a reset"
    assert len(game.launches) == 1
    assert (tmp_path / "Player-eval-0.log").exists()


def test_a_player_that_ignores_quit_is_killed(start, monkeypatch):
    monkeypatch.setattr(environment, "QUIT_SECONDS", 0.1)
    game = build("build", Scripted(), hang_after=1)
    env = start(game)
    first_steps(env)
    until(lambda: game.crashed)
    env.close()
    assert gone(game.launches[0]["pid"])


@pytest.mark.slow
def test_no_player_outlives_a_killed_trainer():
    code = (
        "from mlrl.envs.unity.settings import UnitySettings as S; e = S(path='build/Game').build(0); print()"
    )
    script(SLEEPER)
    command = [sys.executable, "-u", "-c", f"{code}; input()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": "."}, **pipes) as trainer:
        trainer.stdout.readline()
        pids = sleepers()
        trainer.kill()
    until(lambda: all(map(gone, pids)))


KILLED_AT_LAUNCH = """
import os, subprocess
from pathlib import Path
from mlrl.envs.unity.transport.process import PlayerProcess

class Launch(subprocess.Popen):
    def __init__(self, command, **options):
        super().__init__(command, **options)
        if command[0] == "sleep":
            print(self.pid, flush=True)
            os._exit(0)

subprocess.Popen = Launch
PlayerProcess(["sleep", "600"], Path("Player.log"))
"""


@pytest.mark.skipif(sys.platform == "win32", reason="there a guard learns of its player a moment later")
@pytest.mark.slow
def test_no_player_outlives_a_trainer_that_dies_during_the_launch():
    pid = int(subprocess.check_output([sys.executable, "-c", KILLED_AT_LAUNCH]))
    until(lambda: gone(pid))
