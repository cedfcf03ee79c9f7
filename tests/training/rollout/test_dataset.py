from pathlib import Path

import pytest

from mlrl.cli.main import main
from mlrl.core.events import HELD_OUT_LOSS
from mlrl.envs.builtin.simulation import Simulation
from tests.support.demos import demo_bytes, random_rows, write_demo
from tests.support.imitation import metrics, report, train
from tests.support.models import agent
from tests.support.players import build

SHORT = ("trainer=bc", "trainer.max_steps=2048")


@pytest.mark.parametrize(
    ("demo", "env", "steps", "bar"),
    [("Expert3DBall.demo", "3dball", 100_000, 14), ("ExpertBasic.demo", "basic", 10_000, 0.9)],
)
def test_a_recording_from_unity_teaches_the_built_in_task(unity_files, capsys, demo, env, steps, bar):
    path = unity_files / "demos" / demo
    train("clone", "trainer=bc", f"cloning.demo_path={path}", f"trainer.max_steps={steps}")
    (score,) = report(capsys, "eval", "clone", f"env={env}", "eval.max_steps=300")["behaviors"].values()
    assert score["mean"] > bar


@pytest.mark.slow
def test_a_clone_of_our_own_recording_nearly_matches_its_teacher(unity_files, capsys):
    teacher, limit = unity_files / "models" / "3DBall.onnx", "eval.max_steps=200"
    recorded = report(capsys, "demo", "record", teacher, "env=3dball", limit, "--out", "Ball.demo")
    behaviors = train(
        "clone", "trainer=bc", "cloning.demo_path=Ball.demo", "env=3dball", limit, "eval.interval=0"
    )
    assert behaviors["3DBall"]["score"] > 0.9 * recorded["mean_return"] > 17


def test_no_game_starts_and_the_recording_names_the_behavior(monkeypatch, capsys):
    monkeypatch.delattr(Simulation, "reset")
    write_demo(Path("a.demo"), agent(3, (2, 2), continuous=1, branches=[2]), 60)
    assert main([*SHORT, "cloning.demo_path=a.demo", "run.id=clone", "tracking=none"]) == 0
    assert "Test  step 2,048  held-out loss" in capsys.readouterr().out
    assert HELD_OUT_LOSS in metrics("clone")[-1]
    assert main(["check", "outputs/clone/Test.onnx", "--demo", "a.demo"]) == 0


def test_each_listed_behavior_learns_from_its_own_recording():
    write_demo(Path("a.demo"), agent(3, continuous=1))
    write_demo(Path("b.demo"), agent(5, branches=[2]))
    own = ["behaviors.A.cloning.demo_path=a.demo", "behaviors.B.cloning.demo_path=b.demo"]
    behaviors = train("two", *SHORT, *own, "behaviors.B.trainer.max_steps=4096")
    assert {name: each["steps"] for name, each in behaviors.items()} == {"A": 2048, "B": 4096}


@pytest.mark.slow
def test_bc_also_learns_in_a_run_that_needs_the_game(unity_files):
    own = [
        "trainer=bc",
        "trainer.max_steps=6000",
        "trainer.batch_size=32",
        f"cloning.demo_path={unity_files / 'demos' / 'ExpertBasic.demo'}",
    ]
    behaviors = train("mixed", "env=basic", "tuned=none", *(f"behaviors.Basic.{word}" for word in own))
    assert behaviors["Basic"]["episodes"] > 0
    assert behaviors["Basic"]["score"] > 0.9


@pytest.mark.parametrize("prefix", ["", "behaviors.Basic."])
def test_a_start_with_another_network_names_the_keys_that_keep_the_policy(capsys, prefix):
    write_demo(Path("a.demo"), agent(20, branches=[3]))
    train("clone", *SHORT, "cloning.demo_path=a.demo", "network=lstm")
    words = ["env=basic", "run.init_from=clone", "trainer.max_steps=0", "tracking=none"]
    assert main([*words, f"{prefix}network.hidden_units=16"]) == 0
    keys = capsys.readouterr().err.partition("To keep all its policy, set ")[2].splitlines()[0].split()
    assert f"{prefix}network.hidden_units=128" in keys
    assert main([*words, *keys]) == 0
    complaints = capsys.readouterr().err
    assert "another network" not in complaints and "policy." not in complaints


def test_a_clone_is_a_start_for_ppo(unity_files):
    path = unity_files / "demos" / "ExpertBasic.demo"
    train("clone", "trainer=bc", f"cloning.demo_path={path}", "trainer.max_steps=10000")
    behaviors = train("ppo", "env=basic", "tuned=none", "run.init_from=clone", "trainer.max_steps=100")
    assert behaviors["Basic"]["score"] > 0.9


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "trainer=bc needs recordings: set cloning.demo_path"),
        ("cloning.demo_path=empty.demo", "empty.demo has no records"),
        ("cloning.demo_path=a.demo trainer.held_out=1", "trainer.held_out=1"),
        ("cloning.demo_path=a.demo env=basic", "a.demo does not fit env=basic:\n  sensor 0"),
    ],
)
def test_bad_input_is_explained(capsys, words, message):
    write_demo(Path("a.demo"), agent(3, continuous=1))
    write_demo(Path("empty.demo"), agent(3, continuous=1), 0)
    assert main([*SHORT, *words.split(), "tracking=none"]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_a_recording_that_does_not_fit_a_build_is_refused_when_it_is_scored(tmp_path, capsys):
    spec = agent(3, continuous=1)
    Path("a.demo").write_bytes(demo_bytes(spec, *random_rows(spec, 12), behavior="Basic"))
    game = ["env=unity", f"env.path={build(tmp_path, 'basic')}"]
    assert main([*SHORT, "cloning.demo_path=a.demo", *game, "tracking=none"]) == 2
    assert "is scored in a game with observations [20]" in capsys.readouterr().err
