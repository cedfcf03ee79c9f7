"""Stopping and resuming changes nothing for SAC, POCA and self-play."""

import pytest

from mlrl.runs.folder import RunFolder
from mlrl.training.checkpoints.saved_run import SavedRun
from mlrl.training.run import train
from tests.support.runs import (
    SMALL,
    SMALL_SAC,
    Killed,
    curve,
    interrupt_at,
    kill_at,
    resume,
    same_weights,
    settings_of,
    start,
    wait_for_step,
)

LSTM = ("network=lstm", "network.memory.sequence_length=8", "network.memory.memory_size=8")
SOCCER = (
    *("env=soccer", "env.agents=48", "eval.interval=1000", "eval.max_steps=5"),
    *("self_play.save_steps=200", "self_play.swap_steps=150", "self_play.team_change=550"),
    *("self_play.window=3", "self_play.opponents=[random]"),
)
POCA = ("trainer=poca", *SMALL, "trainer.batch_size=128")
RUNS = {
    "sac": SMALL_SAC,
    "sac with memory and curiosity": (
        *(*SMALL_SAC, *LSTM, "env=hallway", "reward_signal=[extrinsic,curiosity]"),
        "trainer.steps_per_update=100",
    ),
    "poca": (*POCA, "env=dungeon"),
    "poca with memory": (*POCA, *LSTM, "env=dungeon", "env.agents=24"),
    "ppo self-play with memory": (*SMALL, *LSTM, *SOCCER),
    "poca self-play": (*POCA, *SOCCER),
    "sac self-play": (*SMALL_SAC, *SOCCER),
}


def run(name, *overrides, listeners=()):
    return RunFolder(train(settings_of(*overrides, f"run.id={name}"), listeners).folder)


def assert_alike(stopped, alone):
    assert same_weights(stopped, alone) and curve(stopped) == curve(alone)
    assert stopped.summary().behaviors == alone.summary().behaviors
    ours, theirs = (SavedRun.open(each.path).state["league"] for each in (stopped, alone))
    assert ours["learning"] == theirs["learning"] and ours["turn_began"] == theirs["turn_began"]
    for name, pool in theirs["pools"].items():
        assert ours["pools"][name]["ratings"] == pool["ratings"]
        assert list(ours["pools"][name]["snapshots"]) == list(pool["snapshots"])


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNS)
def test_interruptions_change_nothing(name):
    stopped = run("stopped", *RUNS[name], listeners=[interrupt_at(500)])
    resume("stopped", listeners=[interrupt_at(1300)])
    assert stopped.summary().status == "interrupted"
    resume("stopped")
    assert_alike(stopped, run("alone", *RUNS[name]))


@pytest.mark.slow
def test_a_kill_changes_nothing_for_poca(tmp_path):
    overrides = (*RUNS["poca self-play"], "trainer.max_steps=4000", "run.checkpoint_interval=500")
    with pytest.raises(Killed):
        run("killed", *overrides, listeners=[kill_at(1100)])
    assert RunFolder(tmp_path / "outputs/killed").summary() is None
    assert_alike(resume("killed"), run("alone", *overrides))


@pytest.mark.slow
def test_a_kill_of_another_process_changes_nothing_for_sac(tmp_path):
    overrides = (*RUNS["sac self-play"], "trainer.max_steps=4000", "run.checkpoint_interval=500")
    process, killed = start(*overrides, "run.id=killed"), RunFolder(tmp_path / "outputs/killed")
    wait_for_step(process, killed.path, 1200)
    process.kill()
    process.communicate()
    assert killed.summary() is None
    resume("killed")
    assert_alike(killed, run("alone", *overrides))
