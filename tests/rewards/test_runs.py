import shutil
from pathlib import Path

import numpy as np
import pytest

from mlrl.cli.main import main
from mlrl.config.compose import Request, compose
from mlrl.training import checkpoints
from tests.support.imitation import metrics, train

ARMS = {
    "curiosity": "reward_signal=[extrinsic,curiosity]",
    "rnd": "reward_signal=[extrinsic,rnd]",
    "gail": "reward_signal=[extrinsic,gail] reward_signal.gail.demo_path=DEMO",
    "cloning": "reward_signal=[extrinsic] cloning.demo_path=DEMO",
}
EVERYTHING = (
    "reward_signal=[extrinsic,curiosity,rnd,gail] reward_signal.gail.demo_path=DEMO "
    "reward_signal.gail.use_vail=true reward_signal.gail.use_actions=true "
    "reward_signal.gail.network.normalize=true cloning.demo_path=DEMO cloning.num_epoch=1"
)
MEMORY = "network=lstm network.memory.sequence_length=8 network.memory.memory_size=8"


@pytest.fixture
def words(guided):
    return lambda text: ["env=pyramids", *(word.replace("DEMO", str(guided)) for word in text.split())]


@pytest.mark.parametrize("arm", ARMS)
def test_each_aid_finds_the_pyramid(words, arm):
    assert train("run", *words(ARMS[arm]), "stop.score=1", "eval.interval=8000")["Pyramids"]["score"] > 0


def test_the_games_own_reward_does_not(words):
    behaviors = train("run", *words("reward_signal=[extrinsic] eval.interval=0"))
    assert behaviors["Pyramids"]["score"] < -0.5


@pytest.mark.parametrize(
    "chosen",
    [
        f"{EVERYTHING} trainer.buffer_size=512",
        f"{EVERYTHING} trainer.buffer_size=512 {MEMORY}",
        "trainer=bc cloning.demo_path=DEMO",
        f"trainer=bc cloning.demo_path=DEMO {MEMORY}",
    ],
    ids=["ppo", "ppo with memory", "bc", "bc with memory"],
)
def test_a_run_killed_after_a_checkpoint_resumes_exactly(words, chosen):
    short = "trainer.max_steps=3000 trainer.summary_freq=700 run.checkpoint_interval=1300 eval.interval=0"
    train("whole", *words(f"{chosen} {short}"))
    killed = shutil.copytree("outputs/whole", Path("outputs/killed"))
    _, *later = sorted(killed.glob("checkpoints/*.pt"))
    for path in [*later, killed / "summary.json", killed / "Pyramids.onnx"]:
        path.unlink()
    train("killed", "run.resume=true")

    def state(name):
        return checkpoints.load(Path("outputs", name, "checkpoints", later[-1].name))["trainees"]["Pyramids"]

    whole, resumed = state("whole")["learners"], state("killed")["learners"]
    assert whole.keys() == resumed.keys()
    for learner, saved in whole.items():
        for key, value in saved.items():
            assert np.array_equal(value, resumed[learner][key]), key
    assert metrics("killed") == metrics("whole")


def test_every_signal_reports_under_the_tags_of_mlagents(words):
    train(
        "run",
        *words(f"{EVERYTHING} env.agents=4 trainer.max_steps=1100 trainer.buffer_size=512 eval.interval=0"),
    )
    signals = ("Extrinsic", "Curiosity", "Rnd", "Gail")
    losses = ("Curiosity Forward", "Curiosity Inverse", "RND", "GAIL", "GAIL KL", "Pretraining")
    assert metrics("run")[-1].keys() >= {
        *(f"Policy/{signal} {what}" for signal in signals for what in ("Reward", "Value Estimate")),
        *(f"Policy/GAIL {what}" for what in ("Policy Estimate", "Expert Estimate", "Grad Mag Loss", "Beta")),
        *(f"Losses/{loss} Loss" for loss in losses),
    }


def test_tuned_values_wait_until_their_part_is_chosen(words):
    plain = compose(Request(words("")))
    assert (list(plain.reward_signal), plain.cloning) == (["extrinsic", "curiosity"], None)
    chosen = compose(Request(words("reward_signal=[rnd] reward_signal.rnd.gamma=0.5 cloning.demo_path=DEMO")))
    assert list(chosen.reward_signal) == ["rnd"]
    assert (chosen.reward_signal["rnd"].gamma, chosen.reward_signal["rnd"].strength < 1) == (0.5, True)
    assert chosen.cloning.steps > 0


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ("reward_signal=[gail]", "reward_signal.gail.demo_path: a value is required"),
        ("reward_signal=[gail] reward_signal.gail.demo_path=No.demo", "'No.demo' does not exist"),
        ("cloning=demos", "cloning.demo_path: a value is required"),
        ("cloning.demo_path=No.demo", "'No.demo' does not exist"),
        ("cloning.demo_path=DEMO cloning.pairing=late", "cloning.pairing='late'"),
        ("env=3dball cloning.demo_path=DEMO", "sensor 0: recorded 56, but needs 8"),
        ("env=none", "env=none has no game"),
    ],
)
def test_bad_input_is_explained(words, capsys, chosen, message):
    assert main([*words(chosen), "tracking=none"]) == 2
    assert message in capsys.readouterr().err.replace(" (rays left)", "")
