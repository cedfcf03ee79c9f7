import json
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mlrl.core.events import REWARD
from mlrl.mlagents.config import load
from mlrl.runs.folder import RunFolder
from mlrl.training.checkpoints.saved_run import SavedRun
from tests.support.mlagents import SMALL, learn, status, summary

RUN = Path("results/ppo")


def events():
    return EventAccumulator(str(RUN / "Basic")).Reload()


def numbered(suffix):
    return sorted(int(path.stem.partition("-")[2]) for path in RUN.glob(f"Basic/Basic-*{suffix}"))


def test_the_folder_has_the_layout_and_tags_of_ml_agents(unity_files):
    assert learn("--set eval.interval=300") == 0
    steps, real = summary()["behaviors"]["Basic"]["steps"], unity_files / "runs"
    for name in ("Basic.onnx", "Basic-best.onnx", "Basic/checkpoint.pt", f"Basic/Basic-{steps}.pt"):
        assert (RUN / name).is_file(), name
    assert (RUN / "Basic.onnx").read_bytes() == (RUN / f"Basic/Basic-{steps}.onnx").read_bytes()
    assert load(RUN / "configuration.yaml").data == load(Path("config.yaml")).data

    theirs = json.loads((real / "3dball_0.30/run_logs/training_status.json").read_bytes())
    final = status()["Basic"]["final_checkpoint"]
    assert final.keys() == theirs["3DBall"]["final_checkpoint"].keys()
    assert status()["metadata"].keys() >= theirs["metadata"].keys()
    assert (final["steps"], Path(final["file_path"])) == (steps, RUN / "Basic.onnx")

    board, lines = events(), RunFolder(RUN).metrics()
    tags = {tag for kind in ("scalars", "histograms", "tensors") for tag in board.Tags()[kind]}
    wanted = next(iter(json.loads((real / "expected.json").read_bytes())["tfevents_tags"].values()))
    assert tags >= set(wanted)
    rewards = {line.step: line.metrics[REWARD] for line in lines if REWARD in line.metrics}
    assert {event.step: event.value for event in board.Scalars(REWARD)} == pytest.approx(rewards)
    gauges = json.loads((RUN / "run_logs/timers.json").read_bytes())["gauges"]
    assert gauges["Basic.Environment.CumulativeReward.mean"]["max"] == max(rewards.values())


@pytest.mark.parametrize(
    ("keys", "flags", "hundreds"),
    [
        ("checkpoint_interval: 100, keep_checkpoints: 2", "", [5, 6]),
        ("even_checkpoints: true, keep_checkpoints: 3", "", [2, 4, 6]),
        ("checkpoint_interval: 300, keep_checkpoints: -1", "--set run.checkpoint_minutes=0.002", [3, 6]),
        ("checkpoint_interval: 7", "--save-freq 50 --keep-checkpoints 0", [2, 4, 6]),
    ],
)
def test_numbered_checkpoints_follow_the_interval_and_rotate(keys, flags, hundreds):
    config = SMALL + "".join(f"    {key}\n" for key in keys.split(", "))
    assert learn(f"{flags} --set env.agents=4", config=config) == 0
    assert [step // 100 for step in numbered(".onnx")] == hundreds
    assert (
        numbered(".pt") == numbered(".onnx") == [each["steps"] for each in status()["Basic"]["checkpoints"]]
    )


def test_a_behaviors_checkpoint_is_one_to_start_from(capsys):
    assert learn() == 0
    name = f"Basic-{numbered('.pt')[-1]}.pt"
    config = SMALL.replace("max_steps: 600", f"max_steps: 0\n    init_path: {name}")
    assert learn("--run-id next --initialize-from ppo", config=config) == 0
    assert f"starts from the weights in {RUN / 'Basic' / name}" in capsys.readouterr().err
    assert Path("results/next/Basic.onnx").read_bytes() == (RUN / "Basic.onnx").read_bytes()
    assert SavedRun.open(RUN / "Basic/checkpoint.pt").behaviors == ["Basic"]


@pytest.mark.slow
def test_tensorboard_forgets_what_a_resume_rolled_back():
    config = SMALL + "    checkpoint_interval: 200\n"
    assert learn(config=config) == 0
    for later in sorted((RUN / "checkpoints").glob("*.pt"))[1:]:
        later.unlink()
    assert learn("--resume --set trainer.summary_freq=150", config=config) == 0
    steps = [line.step for line in RunFolder(RUN).metrics() if REWARD in line.metrics]
    assert [event.step for event in events().Scalars(REWARD)] == steps
