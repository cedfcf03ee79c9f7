import subprocess
import sys
import threading

import numpy as np
import pytest

from mlrl.cli.main import main
from mlrl.core.errors import MlrlError
from mlrl.core.samplers import Constant
from mlrl.envs import ENVIRONMENTS
from mlrl.envs.unity import player
from mlrl.envs.unity.settings import UnitySettings
from tests.support.players import free_port
from tests.support.playing import random_actor, step
from tests.support.wire import frames


def trajectory(env, length):
    act, seen = random_actor(), []
    while len(seen) < length:
        seen += step(env, act).values()
    return [
        (*each.obs, each.reward, each.terminated, each.truncated, each.action_mask[~each.ending])
        for each in seen
    ]


@pytest.mark.parametrize(
    "name", ["3dball", "3dball_hard", "basic", "gridworld", "hallway", "pyramids", "sorter", "walljump"]
)
def test_the_game_plays_over_the_wire_exactly_as_it_does_directly(name):
    port, statuses = free_port(), []
    arguments = ["player", f"env={name}", "env.agents=3", "--mlagents-port", str(port)]
    thread = threading.Thread(target=lambda: statuses.append(main(arguments)), daemon=True)
    thread.start()
    direct = ENVIRONMENTS.validate({"name": name, "agents": 3}).build(5)
    parameters = {"gravity": Constant(value=20), "misspelt": Constant(value=1)}
    with UnitySettings(port=port).build(5) as env:
        for each in (env, direct):
            each.set_parameters(parameters)
            each.reset()
        played = trajectory(env, 110)
        np.testing.assert_equal(played, trajectory(direct, 110))
        assert any((terminated | truncated).any() for *_, terminated, truncated, _ in played)
        assert env.specs == direct.specs
    thread.join(30)
    assert statuses == [0]


@pytest.mark.slow
def test_mlrl_launches_it_as_a_build(tmp_path):
    settings = UnitySettings(path="mlrl", args=["player", "env=basic"], no_graphics=True)
    with settings.build(0, tmp_path / "a=b") as env:
        env.reset()
        assert next(list(frame.steps) for frame in frames(env) if frame.steps) == ["Basic"]


@pytest.mark.parametrize(
    "line",
    [
        "-nographics -batchmode --mlagents-port 5005 -logFile /runs/lr=3/Player-0.log env=basic env.agents=2",
        "env=basic -headless -screen-width 84 --level two -batchmode env.agents=2 --mlagents-port=5005",
        "env=basic -logfile - --mlagents-port 5005 env.agents=2 --mlagents-scene-name Assets/A.unity",
    ],
)
def test_flags_for_a_unity_build_are_ignored(line, monkeypatch):
    calls = []
    monkeypatch.setattr(
        player, "play", lambda settings, port: calls.append((settings.name, settings.agents, port))
    )
    assert main(["player", *line.split()]) == 0
    assert calls == [("basic", 2, 5005)]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("env=basic", "--mlagents-port"),
        ("--mlagents-port abc", "'abc' is not a whole number"),
        ("--mlagents-port 70000", "at most 65535"),
        ("--mlagents-port {port} env=unity", "stands in for Unity"),
        ("--mlagents-port {port} env=3dbal", "3dball"),
        ("--mlagents-port {port} env.agents=0", "env.agents"),
        ("--mlagents-port {port} basic", "basic"),
    ],
)
def test_bad_input(line, words, capsys):
    assert main(["player", *line.format(port=free_port()).split()]) == 2
    assert words in capsys.readouterr().err


def test_no_trainer_is_an_error():
    port = free_port()
    with pytest.raises(MlrlError, match=f"no trainer is waiting for a player on port {port}"):
        player.play(ENVIRONMENTS.validate("basic"), port, timeout=0.1)


@pytest.mark.slow
def test_it_starts_without_torch():
    code = (
        "import sys; from mlrl.envs.unity import player; from mlrl.cli.main import main;"
        "player.play = lambda *_: print('torch' in sys.modules); main(['player', '--mlagents-port', '1'])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
