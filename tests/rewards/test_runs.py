import shutil
from pathlib import Path

import numpy as np
import pytest

from mlrl.cli.main import main
from mlrl.config.compose import Request, compose
from mlrl.envs.builtin.pyramids import PyramidsSettings
from mlrl.networks.compute import Compute
from mlrl.networks.policy import PolicyActor
from mlrl.training.checkpoints import io
from mlrl.training.checkpoints.saved_run import SavedRun
from tests.support.imitation import metrics, train
from tests.support.playing import play

IMITATING = {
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


@pytest.mark.slow
@pytest.mark.parametrize("arm", IMITATING)
def test_a_recording_leads_to_the_brick(words, arm):
    brief = "trainer.max_steps=80000 stop.score=1 eval.interval=8000"
    assert train("run", *words(f"{IMITATING[arm]} {brief}"))["Pyramids"]["score"] > 0


def explore(signals, seed):
    """After a fifth of the tuned length: the shares of episodes that reach the switch, and the brick."""
    name, brief = f"seed{seed}", "env=pyramids trainer.max_steps=40000 eval.interval=0 eval.episodes=1"
    train(name, *brief.split(), f"reward_signal=[{signals}]", f"seed={seed}")
    env = PyramidsSettings(agents=200).build(0)
    actor = PolicyActor(SavedRun.open(name).policy("Pyramids"), Compute(), np.random.default_rng(0))
    memory = np.zeros((env.agents, 0), np.float32)
    frames = play(env, lambda _, steps: actor.act(steps.obs, steps.action_mask, memory).actions, 100)
    pressed = {agent for steps in frames for agent in steps.agent[steps.obs[3][:, 0] == 1]}
    return len(pressed) / env.agents, sum(steps.terminated.sum() for steps in frames) / env.agents


@pytest.mark.slow
@pytest.mark.parametrize("signal", ["curiosity", "rnd"])
def test_novelty_leads_to_the_switch_which_pays_nothing(signal):
    """Chance presses it in one episode of a hundred. The rest of the way is in benchmarks/ablations.py."""
    switch, _ = explore(f"extrinsic,{signal}", seed=0)
    assert switch > 0.2


@pytest.mark.slow
def test_the_games_own_reward_does_not():
    switch, brick = np.array([explore("extrinsic", seed) for seed in range(3)]).T
    assert np.median(switch) < 0.2
    assert brick.max() < 0.02


@pytest.mark.slow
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
        return io.load(Path("outputs", name, "checkpoints", later[-1].name))["trainees"]["Pyramids"]

    whole, resumed = state("whole")["learners"], state("killed")["learners"]
    assert whole.keys() == resumed.keys()
    for learner, saved in whole.items():
        for key, value in saved.items():
            assert np.array_equal(value, resumed[learner][key]), key
    assert metrics("killed") == metrics("whole")


@pytest.mark.slow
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


def test_a_signals_reward_is_a_whole_episodes_though_updates_cut_it_up(words):
    short = "env.agents=4 trainer.max_steps=900 trainer.buffer_size=128 trainer.batch_size=128"
    train("run", *words(f"reward_signal=[extrinsic] {short} eval.interval=0 eval.episodes=1"))
    assert metrics("run")[-1]["Policy/Extrinsic Reward"] == pytest.approx(-1)


def test_tuned_values_wait_until_their_part_is_chosen(words):
    plain = compose(Request(words("")))
    assert (list(plain.reward_signal), plain.cloning) == (["extrinsic", "curiosity"], None)
    chosen = compose(Request(words("reward_signal=[rnd] reward_signal.rnd.gamma=0.5 cloning.demo_path=DEMO")))
    assert list(chosen.reward_signal) == ["rnd"]
    assert (chosen.reward_signal["rnd"].gamma, chosen.reward_signal["rnd"].network.normalize) == (0.5, True)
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
