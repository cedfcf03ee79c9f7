"""Every config that ML-Agents accepts trains and exports. Only its batches and step counts are made small."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import onnx
import pytest

from mlrl import job
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.export.check import check_model
from mlrl.mlagents.config import load
from mlrl.mlagents.learn.launch import plan_launches
from mlrl.runs.folder import RunFolder
from tests.conftest import UNITY_FILES
from tests.support.demos import write_demo
from tests.support.players import Scripted

_EXPECTED = UNITY_FILES / "configs/expected.json"
CONFIGS = [
    name
    for name, facts in (json.loads(_EXPECTED.read_bytes()) if _EXPECTED.exists() else {}).items()
    if facts["accepted"]
]
SENSORS = {
    "Visual": Sensor((3, 36, 36), dtype="uint8"),
    "Grid": Sensor((3, 20, 20), dtype="uint8"),
    "Collab": Sensor((6, 20, 20)),
    "Match3": Sensor((6, 8, 9)),
    "Sorter": Sensor((5, 4)),
}
"""What a behavior observes beside a vector, by a part of its name."""
SIGNAL_METRICS = {"curiosity": "Curiosity Forward", "gail": "GAIL", "rnd": "RND"}


def spec_of(behavior):
    more = [sensor for word, sensor in SENSORS.items() if word in behavior]
    return BehaviorSpec((*more, Sensor((6,), goal=behavior == "GridWorld")), ActionSpec(2, (3, 2)))


def shrink(name, behavior):
    memory, own = behavior["network_settings"]["memory"], behavior["hyperparameters"]
    own.update(batch_size=memory["sequence_length"] if memory else 16, buffer_size=32)
    behavior["max_steps"] = 48
    if behavior["trainer_type"] == "sac":
        behavior["max_steps"] = own["batch_size"] + 32
        own.update(
            buffer_size=512, buffer_init_steps=0, steps_per_update=16, reward_signal_steps_per_update=16
        )
    if behavior["self_play"]:
        behavior["self_play"].update(save_steps=16, swap_steps=16, team_change=40)
    for user in filter(None, [behavior["behavioral_cloning"], behavior["reward_signals"].get("gail")]):
        user["demo_path"] = f"{name}.demo"
        write_demo(Path(user["demo_path"]), spec_of(name))


def train(config, run):
    config.data["checkpoint_settings"].update(run_id=run, resume=False)
    behaviors = config.data["behaviors"]
    duel = any(own["self_play"] for own in behaviors.values())
    game = Scripted(
        specs={name: spec_of(name) for name in behaviors},
        length=3,
        teams=2 if duel else 1,
        grouped=any(own["trainer_type"] == "poca" for own in behaviors.values()),
    )
    (launch,) = plan_launches(config, [], 1)
    settings = launch.settings
    settings = replace(
        settings,
        env=game,
        tracking=replace(settings.tracking, name="none"),
        eval=replace(settings.eval, interval=0, episodes=2),
    )
    return job.run(settings).as_dict(), RunFolder(settings.run.path)


@pytest.mark.slow
@pytest.mark.parametrize("file", CONFIGS)
def test_a_real_config_takes_an_update_and_exports(unity_files, caplog, file):
    config = load(unity_files / "configs" / file)
    behaviors = config.data["behaviors"]
    starting = [own for own in behaviors.values() if own["init_path"]]
    for name, behavior in behaviors.items():
        shrink(name, behavior)
        behavior["init_path"] = None
    if starting:
        earlier = next(train(config, "earlier")[1].checkpoints.glob("*.pt"))
        for behavior in starting:
            behavior["init_path"] = str(earlier)
    caplog.clear()

    summary, folder = train(config, "run")

    for name, behavior in behaviors.items():
        assert summary["behaviors"][name]["updates"] > 0
        assert not check_model(onnx.load(folder.model(name)), spec_of(name))
        logged = {tag for line in folder.metrics() if line.behavior == name for tag in line.metrics}
        losses = [SIGNAL_METRICS[key] for key in behavior["reward_signals"] if key != "extrinsic"]
        losses += ["Policy", *(["Pretraining"] if behavior["behavioral_cloning"] else [])]
        assert logged >= {f"Losses/{loss} Loss" for loss in losses}
        assert ("Self-play/ELO" in logged) == bool(behavior["self_play"])
    warnings = [record.message for record in caplog.records if record.levelno >= logging.WARNING]
    assert all("has no effect" in warning for warning in warnings), warnings
    idle = any(own["trainer_type"] == "sac" and own["time_horizon"] != 64 for own in behaviors.values())
    assert any("time_horizon" in warning for warning in warnings) == idle
