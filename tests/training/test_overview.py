import pytest

from mlrl import Trainer
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.overview import overview
from tests.support.runs import SMALL, settings_of

SENSORS = (Sensor((1,), goal=True), Sensor((3, 30, 40), "Eye"), Sensor((20, 4), "Bullets"))


def described(*words):
    settings, spec = (
        settings_of("env=unity", "tuned=none", *words),
        BehaviorSpec(SENSORS, ActionSpec(2, (3, 5))),
    )
    return overview(BehaviorTrainer("Ship", spec, settings, 12), settings, 12).splitlines()


def test_it_says_what_the_game_has():
    assert described("device=cpu") == [
        "Behavior Ship, with 12 agents",
        "  Sensors: 1 value as a goal, Eye (40x30 image with 3 channels), "
        "Bullets (list of up to 20 with 4 values each)",
        "  Actions: 2 continuous and 2 discrete, with 3, 5 choices",
        "  Trainer: ppo on cpu",
    ]


@pytest.mark.parametrize("key", ["network.hidden_units", "network.vis_encode_type", "trainer.learning_rate"])
def test_it_lists_only_what_is_auto(key):
    (line,) = described(f"{key}=auto")[4:]
    assert key.partition(".")[2] in line and "auto" not in line


def test_it_is_logged_once_with_the_agents_of_the_first_frame(caplog):
    with Trainer(SMALL, "env.agents=5") as trainer:
        trainer.train(50)
    assert caplog.text.count("Behavior 3DBall") == caplog.text.count("3DBall, with 5 agents") == 1
