import contextlib
import dataclasses
import os
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
import psutil
import pytest
from gymnasium.envs.registration import EnvSpec

from mlrl.core.errors import MlrlError
from mlrl.core.samplers import Uniform
from mlrl.envs.adapters.parallel import ParallelEnvironment
from mlrl.envs.adapters.worker_count import StepTime, choose_workers
from mlrl.envs.gym import GymEnvironment, GymSettings
from mlrl.envs.pettingzoo import PettingZooSettings
from mlrl.utils.imports import TRUSTED_VARIABLE
from tests.support.playing import play, random_actor
from tests.support.worker_games import TRAINER_VARIABLE

MODULE = "tests.support.worker_games"
WALK = f"{MODULE}:ShortWalk-v0"


@pytest.fixture(autouse=True)
def _no_worker_is_left(monkeypatch):
    monkeypatch.setenv(TRUSTED_VARIABLE, MODULE)
    monkeypatch.setenv(TRAINER_VARIABLE, str(os.getpid()))
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before


def history(settings, workers, events):
    """Every frame, with `events[n]` applied to the game after frame n."""
    frames, act = [], random_actor()
    with dataclasses.replace(settings, workers=workers).build(7) as env:
        assert isinstance(env, ParallelEnvironment) == (workers > 1)
        for number in range(60):
            frames.append(frame := env.receive())
            deciding = {name: steps[~steps.ending] for name, steps in frame.steps.items()}
            env.send({name: act(env.specs[name], steps) for name, steps in deciding.items() if len(steps)})
            events.get(number, lambda env: None)(env)
    assert any(frame.stats for frame in frames)
    return [dataclasses.asdict(frame) for frame in frames]


@pytest.mark.slow
def test_workers_change_no_frame_of_a_gymnasium_game():
    settings = GymSettings(id=WALK, num_envs=5, wrappers=({"ClipReward": {"max_reward": 1}},))
    events = {
        10: lambda env: env.set_parameters({"stride": Uniform(min_value=2, max_value=3)}),
        20: lambda env: env.reset(),
        30: lambda env: (env.reset(3), env.reset()),
        40: lambda env: setattr(env, "scoring", True),
    }
    np.testing.assert_equal(history(settings, 3, events), history(settings, 1, events))


def test_workers_change_no_frame_of_a_pettingzoo_game():
    settings = PettingZooSettings(id=f"{MODULE}:Crew", num_envs=3, groups={"sailor": 1}, teams={"captain": 1})
    events = {30: lambda env: env.reset(3)}
    np.testing.assert_equal(history(settings, 2, events), history(settings, 1, events))


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        ("error", KeyError, r"(?s)^'lever'.*worker_games\.py.* in step"),
        ("odd_error", RuntimeError, "^Jammed: door 2 on floor 5"),
        pytest.param("exit", MlrlError, r"^the game quit: it called sys.exit\(3\)", marks=pytest.mark.slow),
        ("crash", MlrlError, "^the game crashed: its worker process exited with status 70"),
    ],
)
def test_a_failure_in_a_worker_is_the_games_own(fault, kind, message):
    settings = GymSettings(id=WALK, num_envs=2, workers=2, kwargs={"fault": fault})
    with settings.build(0) as env, pytest.raises(kind, match=message):
        play(env, random_actor(), 2)


def test_copies_that_a_worker_cannot_open_stay_in_the_process(caplog):
    with GymSettings(id=WALK, num_envs=2, workers=2, kwargs={"fault": "start"}).build(0) as env:
        assert len(env.games) == 2
    assert "the port is taken" in caplog.text


@pytest.mark.parametrize("entry_point", [f"{MODULE}:Walk", "gymnasium.envs.classic_control:PendulumEnv"])
def test_a_game_that_the_program_registered_stays_in_the_process(entry_point, monkeypatch, caplog):
    monkeypatch.setitem(gymnasium.registry, "CartPole-v1", EnvSpec("CartPole-v1", entry_point))
    with GymSettings(id="CartPole-v1", num_envs=2, workers=2).build(0) as env:
        assert isinstance(env, GymEnvironment)
    assert "this program registered" in caplog.text


def test_the_libraries_own_games_can_have_workers():
    assert (
        GymSettings(id="CartPole-v1").registration() and PettingZooSettings(id="tictactoe_v3").registration()
    )


def test_auto_gives_workers_to_a_game_that_waits(caplog):
    with GymSettings(id=WALK, num_envs=2, kwargs={"pause": 0.02}).build(0) as env:
        assert isinstance(env, ParallelEnvironment) and env.converter(WALK).spec == env.specs[WALK]
    assert "2 processes step its 2 copies" in caplog.text


def test_a_few_delayed_steps_do_not_make_a_game_slow(monkeypatch):
    clock = iter(np.cumsum([5e-5, 5e-5, 5e-5, 5e-5, 4e-3] * 99))
    with GymSettings(id="CartPole-v1").build(0) as env:
        monkeypatch.setattr(time, "perf_counter", lambda: next(clock))
        assert 0 <= StepTime.measure(env).elapsed < 6e-5


@pytest.mark.parametrize(
    ("elapsed", "busy", "copies", "cores", "limit", "workers"),
    [
        (1e-4, 1e-4, 128, 16, 99, 1),
        (1e-3, 1e-3, 8, 2, 99, 2),
        (1e-3, 1e-3, 8, 1, 99, 1),
        (4e-4, 4e-4, 2, 2, 99, 2),
        (5e-3, 1e-4, 8, 1, 99, 8),
        (5e-3, 1e-4, 8, 2, 3, 3),
        (5e-2, 1e-4, 64, 2, 99, 16),
    ],
)
def test_the_count_follows_the_work_the_cores_and_the_memory(elapsed, busy, copies, cores, limit, workers):
    assert choose_workers(StepTime(elapsed, busy), copies, cores, limit) == workers


@pytest.mark.slow
def test_a_hanging_worker_does_not_outlive_a_killed_trainer():
    program = f"""
import os
from mlrl.envs.gym import GymSettings
from tests.support.playing import play, random_actor
os.environ["{TRAINER_VARIABLE}"] = str(os.getpid())
play(GymSettings(id="{WALK}", num_envs=2, workers=2, kwargs=dict(fault="hang")).build(0), random_actor(), 2)
"""
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen([sys.executable, "-c", program], env=variables) as trainer:
        while not (Path("hanging").exists() and Path("hanging").read_text()):
            assert trainer.poll() is None
            time.sleep(0.05)
        worker = psutil.Process(int(Path("hanging").read_text()))
        trainer.kill()
        with contextlib.suppress(psutil.NoSuchProcess):
            deadline = time.monotonic() + 30
            while worker.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.05)
