import sys

import psutil
import pytest

from mlrl.core.events import Stop
from mlrl.envs.unity import player_count
from mlrl.envs.unity.player_count import PlayerCount, Throughput, ThroughputMeter
from mlrl.envs.unity.settings import UnitySettings
from mlrl.training.run import Run
from tests.support.players import Scripted, build, launcher
from tests.support.runs import SMALL, settings_of
from tests.support.wire import frames

GB = 10**9
AUTO = {"num_envs": "auto", "no_graphics": True}


@pytest.fixture(autouse=True)
def _four_cores_and_16_gb(monkeypatch):
    monkeypatch.setattr(player_count, "cores", lambda: 4)
    monkeypatch.setattr(player_count, "affordable_processes", lambda size: 16 * GB // size)


def scripted_rates(monkeypatch, *rates, room=2):
    """Each set of players is measured at once, with the next rate. The trainer has time for `room`."""
    remaining = iter(rates)

    def add(self, decisions, waited):
        players = len(self._processes)
        assert all(process.usage()[1] for process in self._processes)
        return Throughput(players, next(remaining), players / room, 0.1, GB)

    monkeypatch.setattr(ThroughputMeter, "add", add)


def tried(waiting, computing, trainer, *, memory=GB // 10, peak=99, runs=1):
    """The numbers that are wanted in turn, for a game whose step takes these milliseconds."""
    count, history = PlayerCount(32, runs), []
    while not count.settled:
        players = count.wanted
        alone = min(players, peak) / (waiting + computing + trainer)
        rate = min(alone, 1 / trainer, 4 / runs / (computing + trainer))
        count.decide(Throughput(players, rate, rate * trainer, rate * computing, memory))
        history.append(count.wanted)
    return history


def test_players_are_added_until_something_is_used_up(caplog):
    assert tried(9, 0, 1) == [4, 10, 10] and "using 10 players, since the trainer is busy" in caplog.text
    assert tried(0, 9, 1) == [4, 4] and "using 4 players, since the cores are busy" in caplog.text
    assert tried(0, 9, 1, runs=4) == [1, 1, 1]
    assert tried(0, 1, 9) == [1, 1, 1]
    assert tried(999, 0, 1) == [4, 16, 32, 32]
    assert tried(9, 0, 1, memory=17 * GB) == [1, 1, 1]
    assert "1 player, since memory allows no more" in caplog.text
    assert tried(9, 0, 1, peak=4) == [4, 10, 10, 10, 4] and "since 10 were not much faster" in caplog.text


def test_half_of_the_new_players_are_tried_if_all_gained_too_little(caplog):
    assert tried(9, 0, 1, peak=5) == [4, 10, 10, 10, 7, 7]
    assert tried(9, 0, 1, peak=1.7) == [4, 4, 4, 2, 2]
    assert "using 2 players, since 4 were not much faster" in caplog.text


def test_a_trainer_that_is_busy_only_at_first_still_gets_players():
    count = PlayerCount(32)
    for trainer_load in (0.9, 0.8, 0.25):
        count.decide(Throughput(1, 100, trainer_load, 0.1, GB // 10))
    assert (count.wanted, count.settled) == (4, False)


def test_new_players_survive_two_slow_windows():
    count = PlayerCount(32)
    for rate in (100, 90, 110, 300, 250, 250, 900):
        count.decide(Throughput(count.wanted, rate, 0.1, 0.1, GB // 10))
    assert (count.kept, count.settled) == (16, False)


def test_one_long_pause_does_not_make_the_trainer_look_busy(monkeypatch):
    clock = iter([0, 30, *(30 + 0.1 * frame for frame in range(1, 10))])
    monkeypatch.setattr(player_count, "awake_seconds", lambda: next(clock))
    process = type("Process", (), {"usage": lambda self: (0, GB)})()
    meter = ThroughputMeter([type("Player", (), {"process": process})])
    *early, result = (meter.add(12, waited=0.1) for _ in range(10))
    assert not any(early) and (result.rate, result.trainer_load) == pytest.approx((120 / 1.25, 0.2))


@pytest.mark.parametrize(
    ("keys", "most"),
    [
        ({}, 32),
        ({"no_graphics": False, "args": ["-batchMode"]}, 32),
        ({"no_graphics": False}, 1),
        ({"path": None}, 1),
        ({"eval_player": False}, 1),
        ({"port": 65_534}, 2),
        ({"num_envs": 3}, 3),
    ],
)
def test_only_a_build_without_a_window_gets_more_players(keys, most):
    assert UnitySettings(**{"path": "Game"} | AUTO | keys).max_copies == most


def test_the_recipe_asks_for_auto():
    chosen = [settings_of("env=unity", word).env.num_envs for word in ("seed=1", "trainer=sac", "tuned=none")]
    assert chosen == ["auto", "auto", 1]


@pytest.mark.slow
def test_a_player_that_does_not_pay_is_closed(start, monkeypatch):
    scripted_rates(monkeypatch, 100, 105, 105, 105)
    env = start(game := build("build", Scripted()), **AUTO)
    lost = next(frame.lost for frame in frames(env) if frame.lost)
    assert (len(lost), env.chosen_copies()) == (4, 1)
    assert [psutil.pid_exists(launch["pid"]) for launch in game.launches] == [True, False]


def test_a_player_that_cannot_start_does_not_end_the_run(start, monkeypatch, caplog):
    scripted_rates(monkeypatch, 100)
    env = start(build("build", Scripted()), **AUTO)
    next(frame for frame in frames(env) if frame.steps)
    launcher("build", [sys.executable, "-S", "-c", "raise SystemExit('already running')"])
    next(frame for frame in frames(env) if env.chosen_copies())
    assert next(frame for frame in frames(env) if frame.steps) and env.chosen_copies() == 1
    assert "already running" in caplog.text and "since another one failed" in caplog.text


@pytest.mark.slow
def test_a_resumed_run_keeps_its_number(monkeypatch):
    scripted_rates(monkeypatch, 100, 200)
    game = build("build", Scripted())
    words = [*SMALL, "env=unity", f"env.path={game}", "env.num_envs=auto", "env.no_graphics=true", "run.id=a"]
    words += ["trainer.max_steps=1e9", "eval.interval=0"]
    for resume in ("false", "true"):
        with Run(settings_of(*words, f"run.resume={resume}")) as run:
            stop = run.train(lambda: run.state.chosen_copies and Stop("enough", "interrupted"))
            assert run.finish(stop).summary["num_envs"] == 2
    assert run.folder.config()["env"]["num_envs"] == "auto"
    assert len(list(run.folder.path.glob("logs/Player-?-prev.log"))) == 2


@pytest.mark.slow
@pytest.mark.parametrize(("episodes", "players"), [(4, 1), (100, 2)])
def test_evaluation_gets_the_players_that_its_episodes_need_up_to_half(monkeypatch, episodes, players):
    scripted_rates(monkeypatch, 100, 400, room=4)
    game = build("build", Scripted())
    words = [*SMALL, "env=unity", f"env.path={game}", "env.num_envs=auto", "env.no_graphics=true"]
    words += ["trainer.max_steps=1e9", "eval.interval=0", "eval.max_steps=20", f"eval.episodes={episodes}"]
    with Run(settings_of(*words)) as run:
        ended = run.finish(run.train(lambda: run.state.chosen_copies and Stop("enough")))
    (behavior,) = ended.summary["behaviors"].values()
    assert (ended.summary["num_envs"], behavior["score_episodes"]) == (4, episodes)
    assert len(list(run.folder.path.glob("logs/Player-eval-?.log"))) == players
