import shutil

import numpy as np
import pytest

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions, Choice, Steps
from mlrl.experience.store import Experience
from mlrl.training.checkpoints.replay import ReplayFiles
from mlrl.training.checkpoints.saved_run import SavedRun
from mlrl.training.run import train
from tests.support.runs import SMALL_SAC, resume, settings_of

SPEC = BehaviorSpec((Sensor((3, 20, 20), dtype="uint8"),), ActionSpec(continuous=1))


def fill(experience, frames):
    """Three agents, whose every pixel and reward tell when they were stored."""
    for _ in range(frames):
        stamp = experience.written + np.arange(3)
        obs = np.multiply.outer(stamp % 256, np.ones(SPEC.sensors[0].shape)).astype(np.uint8)
        actions = Actions(np.float32(stamp)[:, None], np.zeros((3, 0), np.int64))
        experience.add_decisions(Steps.of(np.arange(3), [obs], reward=stamp), Choice(actions, obs[:, :0], {}))


def ring(capacity=100):
    return Experience(SPEC, capacity, ring=True)


def save(files, experience):
    listing = files.save({"A": experience})["A"]
    files.prune()
    return listing


def test_a_ring_comes_back_whole_however_far_it_turned_between_saves(tmp_path):
    experience, files = ring(), ReplayFiles(tmp_path)
    for frames in (5, 0, 20, 15, 70, 1, 33):
        fill(experience, frames)
        listing, files, loaded = save(files, experience), ReplayFiles(tmp_path), ring()
        files.load("A", listing, loaded)
        np.testing.assert_equal(loaded.state_dict(), experience.state_dict())
        assert len(list(tmp_path.iterdir())) == 1 + len(listing["pieces"]) <= 4


def test_a_save_writes_only_the_new_observations(tmp_path):
    experience, files = ring(3000), ReplayFiles(tmp_path)
    fill(experience, 900)
    save(files, experience)
    before = {path: path.stat().st_size for path in tmp_path.iterdir()}
    fill(experience, 10)
    save(files, experience)
    written = sum(path.stat().st_size for path in tmp_path.iterdir() if path not in before)
    assert written < sum(before.values()) / 20


def test_a_kill_between_the_files_and_the_checkpoint_leaves_the_earlier_buffer(tmp_path):
    experience, files, loaded = ring(), ReplayFiles(tmp_path), ring()
    fill(experience, 20)
    listing, rewards = save(files, experience), experience["reward"].copy()
    fill(experience, 50)
    files.save({"A": experience})
    ReplayFiles(tmp_path).load("A", listing, loaded)
    np.testing.assert_equal(loaded["reward"], rewards)


@pytest.mark.parametrize(("capacity", "kept"), [(30, 30), (500, 100)])
def test_another_buffer_size_keeps_the_newest_rows(tmp_path, capacity, kept):
    experience, loaded = ring(), ring(capacity)
    fill(experience, 50)
    ReplayFiles(tmp_path).load("A", save(ReplayFiles(tmp_path), experience), loaded)
    assert loaded["continuous"][loaded.newest(capacity), 0].tolist() == list(range(150 - kept, 150))


@pytest.mark.slow
def test_a_run_keeps_one_buffer_and_resumes_without_it_if_it_is_gone(caplog):
    folder = train(settings_of(*SMALL_SAC, "run.id=run", "run.checkpoint_interval=300")).folder
    assert "experience" not in SavedRun.open("run").state["trainees"]["3DBall"]
    shutil.rmtree(folder / "checkpoints/replay")
    assert resume("run", "trainer.max_steps=2400").summary().status == "finished"
    assert "resumes with an empty replay buffer" in caplog.text


@pytest.mark.slow
def test_saving_can_be_turned_off():
    folder = train(settings_of(*SMALL_SAC, "trainer.save_replay_buffer=false")).folder
    assert not list(folder.glob("checkpoints/replay/*"))
