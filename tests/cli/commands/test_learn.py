import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from mlrl.cli.main import main
from mlrl.core.errors import MlrlError, setting_name
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.envs.unity import player
from mlrl.mlagents.config import load
from mlrl.mlagents.learn.launch import plan_launches
from mlrl.mlagents.learn.messages import mlagents_names
from mlrl.runs.folder import RunFolder
from tests.support.demos import write_demo
from tests.support.mlagents import QUICK, SMALL, learn, status, stock_run, summary, written
from tests.support.players import CAMERA, VECTOR, Scripted, build, editor, launcher

OLD = """
default: {trainer: ppo, batch_size: 64, buffer_size: 128, hidden_units: 8, max_steps: 100, gamma: 0.9}
"""


def steps(run="ppo"):
    return {name: facts["steps"] for name, facts in summary(run)["behaviors"].items()}


@pytest.mark.slow
def test_an_existing_run_needs_resume_or_force(capsys):
    assert learn("--resume") == 2
    assert "Leave out --resume to start one" in capsys.readouterr().err
    assert learn() == 0
    seed = summary()["seed"]
    assert learn() == 2
    assert "--resume, replace it with --force, or choose another --run-id." in capsys.readouterr().err
    assert learn("--load", config=SMALL.replace("600", "900")) == 0
    assert (steps()["Basic"] // 100, summary()["seed"]) == (9, seed)
    assert learn("--force") == 0
    assert steps()["Basic"] // 100 == 6


@pytest.mark.slow
def test_two_behaviors_train_in_a_build_through_its_crash(tmp_path, capsys):
    game = build(tmp_path / "Meine Spiele ü", Scripted(specs={"A": VECTOR, "B": CAMERA}), crash_after=1200)
    config = """
    default_settings: {summary_freq: 500}
    behaviors:
      A: {max_steps: 2000, hyperparameters: {batch_size: 32, buffer_size: 128, learning_rate: 0.01}}
      B: {max_steps: 300, trainer_type: sac, hyperparameters: {batch_size: 8, steps_per_update: 100}}
    """
    assert learn("--seed 1 --env", game, config=config, game=None) == 0
    assert game.crashed and "Restarting it" in capsys.readouterr().err
    assert [count // 100 for count in steps().values()] == [20, 3]
    assert summary()["behaviors"]["A"]["score"] > 0.8
    assert all(facts["updates"] for facts in summary()["behaviors"].values())
    for name in ("A.onnx", "B.onnx", "run_logs/Player-0.log"):
        assert Path("results/ppo", name).is_file()


@pytest.mark.slow
def test_a_run_outlives_criteria_on_its_last_lesson(tmp_path, unity_files):
    spy = BehaviorSpec((Sensor((43,)),), ActionSpec(branches=(5,)))
    game = build(tmp_path, Scripted(specs={"Spy": spy}, agents=64, masked=True))
    config = unity_files.parent / "last-lesson.yaml"
    assert learn(f"--seed 1 --env {game}", config=config, game=None) == 0
    assert len(game.launches) <= 2  # One to train in and one to score in: neither met a forbidden action.
    assert (summary()["stop_reason"], status()["difficulty"]) == ("max_steps", {"lesson_num": 2})
    last = RunFolder(Path("results/ppo")).metrics()[-1]
    assert last.step >= 30_000 and last.metrics["Parameter/difficulty"] == 3
    assert "Losses/Curiosity Forward Loss" in last.metrics
    assert Path("results/ppo/Spy.onnx").is_file()


@pytest.mark.slow
def test_a_lesson_may_wait_on_a_listed_behavior_that_appears_late():
    config = """
    default_settings: {summary_freq: 40, max_steps: 400, hyperparameters: {batch_size: 16, buffer_size: 32}}
    behaviors: {Early: {}, Late: {}}
    environment_parameters:
      height:
        curriculum:
          - {name: Low, value: 1, completion_criteria: {behavior: Late, measure: progress, threshold: 0.5}}
          - {name: High, value: 2}
    """
    with editor(Scripted(specs={"Early": VECTOR, "Late": VECTOR}, late={"Late": 50})) as port:
        assert learn(f"--base-port {port}", config=config, game=None) == 0
    assert summary()["lessons"] == {"height": 1}


@pytest.mark.parametrize(
    ("package", "warned"), [("1.9.1-preview", True), ("3.0.0+ours", False), ("fork", False)]
)
def test_the_games_package_is_recorded_and_an_old_one_gets_a_warning(monkeypatch, capsys, package, warned):
    monkeypatch.setitem(player._HANDSHAKE, "package_version", package)
    with editor("basic", stop_after=50) as port:
        assert learn(f"--base-port {port}", game=None) == 0
    assert summary()["unity_package"] == package
    assert ("takes only version 2" in capsys.readouterr().err) == warned


@pytest.mark.slow
def test_a_game_that_cannot_run_twice_trains_without_an_evaluation_player(tmp_path, capsys):
    game = build(tmp_path, "basic")
    second = launcher(tmp_path, [sys.executable, "-c", "exit('Another instance is running')"], "Second")
    assert learn(f"--env {game} --set env.eval_path={second}", game=None) == 1
    error = capsys.readouterr().err
    assert "the evaluation player of" in error and "add --set env.eval_player=false." in error
    assert learn(f"--env {game} --force --set env.eval_player=false", game=None) == 0
    assert summary()["behaviors"]["Basic"]["score_from"] == "training" and len(game.launches) == 2


@pytest.mark.slow
def test_a_sweep_with_two_workers_runs_over_a_launched_player(tmp_path):
    game = build(tmp_path, Scripted(specs={"Basic": VECTOR}))
    words = [f"env.path={game}", "run.workers=2", "run.id=s", "tracking=none", "eval.episodes=4"]
    words += ["sweep.space.trainer.learning_rate=1e-3,1e-2", "sweep.trials=2", "sweep.confirm_seeds=0"]
    assert main(["sweep", str(written(SMALL)), *words, "sweep.pruner=none"]) == 0
    outcome = json.loads(Path("outputs/s/summary.json").read_bytes())
    assert outcome["trials"] == {"complete": 2, "pruned": 0, "failed": 0}
    assert load(Path("outputs/s/best.mlagents.yaml")).data["behaviors"]["Basic"]["max_steps"] == 600
    assert len(game.launches) == 4, "each trial trains in one player, and is scored in another"
    assert not any(psutil.pid_exists(launch["pid"]) for launch in game.launches)


def test_leaving_play_mode_saves(capsys):
    with editor("basic", stop_after=300) as port:
        assert learn(f"--base-port {port}", game=None) == 0
    assert summary()["stop_reason"] == "game_closed"
    assert status()["Basic"]["final_checkpoint"]["steps"] == steps()["Basic"] > 0
    assert "run the same command with --resume" in capsys.readouterr().out


@pytest.mark.slow
def test_a_run_that_never_connected_can_be_tried_again(capsys):
    with editor("basic", stop_after=100) as port:
        assert learn(f"--base-port {port} --run-id first", game=None) == 0
    assert learn(f"--base-port {port} --timeout-wait 1", game=None) == 1
    error = capsys.readouterr().err
    assert "(--timeout-wait)" in error and "give a build as --env." in error
    assert learn() == 0


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (SMALL.replace("Basic", "basic2"), "the game has the behavior 'Basic', and the config does not"),
        (OLD + "Basic: {trainer: online_bc}", "Record demonstrations instead"),
        (OLD + "Basic: {pretraining: {demo_path: gone.demo}}", "'gone.demo', does not exist"),
    ],
)
def test_a_behavior_that_cannot_be_trained_ends_the_run(capsys, config, message):
    with editor("basic") as port:
        assert learn(f"--base-port {port}", config=config, game=None) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.slow
def test_the_command_line_of_2018(tmp_path, capsys):
    volume = tmp_path / "volume"
    game = build(volume, Scripted(agents=5))
    (volume / "Demos").mkdir()
    write_demo(volume / "Demos/expert.demo", VECTOR)
    brains = (
        "Scripted: {pretraining: {demo_path: Demos\\expert.demo}}\nOther: {pretraining: {demo_path: gone}}"
    )
    written(OLD + brains, volume / "trainer.yaml")
    lessons = {"measure": "progress", "thresholds": [0.1, 0.99999], "parameters": {"height": [1, 2, 3]}}
    written(json.dumps(lessons), volume / "lessons/Scripted.json")
    flags = "trainer.yaml --curriculum lessons --lesson 1 --env Game --no-graphics --run-id old"
    assert main(["learn", *QUICK, *flags.split(), f"--docker-target-name={volume}"]) == 0
    assert "although --train is not given" in capsys.readouterr().err
    (line,) = RunFolder(volume / "results/old").metrics()
    assert (line.step, line.metrics["Parameter/height"]) == (500, 2)
    assert "Losses/Pretraining Loss" in line.metrics
    assert "-nographics" in game.launches[0]["arguments"]


@pytest.mark.slow
def test_inference_plays_a_run_and_changes_nothing(unity_files, capsys):
    folder = stock_run(unity_files)
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    config = "behaviors: {3DBall: {network_settings: {normalize: true}, summary_freq: 1000, max_steps: 10}}"
    with editor({"name": "3dball", "agents": 2}, stop_after=2100) as port:
        assert learn(f"--inference --resume --run-id old --base-port {port}", config=config, game=None) == 0
    assert "reward 100 over 2 episodes" in capsys.readouterr().out
    assert {path: path.read_bytes() for path in Path("results").rglob("*.*")} == before


def test_inference_loads_nothing_by_itself(capsys):
    with editor("basic", stop_after=50) as port:
        assert learn(f"--inference --base-port {port}", game=None) == 0
    assert "play untrained" in capsys.readouterr().err
    assert not Path("results").exists()


def test_each_of_several_runs_has_its_own_name_seeds_and_ports():
    config = load(written("env_settings: {env_path: game, num_envs: 2, base_port: 6000, seed: 5}"))
    runs = [launch.settings for launch in plan_launches(config, [], 2)]
    assert [(run.run.id, run.seed, run.env.port) for run in runs] == [("ppo-0", 5, 6000), ("ppo-1", 7, 6002)]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_several_runs_train_at_once_and_all_save_on_an_interrupt():
    config = written(SMALL.replace("600", "1e9"))
    command = [sys.executable, "-m", "mlrl", "learn", config, *QUICK, "--set=env=basic", "--num-runs=2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        while len(list(Path("results").glob("*/metrics.jsonl"))) < 2 and process.poll() is None:
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate(timeout=120)
    assert process.returncode == 130
    for run in ("ppo-0", "ppo-1"):
        assert f"[{run}] Interrupted and saved" in output
        assert Path("results", run, "Basic.onnx").is_file()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--num-runs 2", "the Editor plays one run at a time"),
        ("--env nowhere", "--env: there is no build"),
        ("--run-id a:b", "--run-id: 'a:b' cannot name a folder"),
        ("--torch-device cuda:9", "Use --torch-device=cpu"),
        ("--time-scale 1e10", "--time-scale=1"),
        ("--initialize-from nothing", "nothing"),
        ("--set trainer.bta=1", "Did you mean 'beta'?"),
    ],
)
def test_bad_input_names_the_flag_and_leaves_nothing(capsys, flags, message):
    assert learn(flags, game=None) == 2
    assert message in capsys.readouterr().err
    assert not list(Path().glob("results/*"))


def test_a_users_own_text_is_not_reworded():
    text = "results/run.id holds 'env.path', env.path.x and run.root/a"
    with pytest.raises(MlrlError) as caught, mlagents_names(load(None)):
        raise MlrlError(f"{text} run.id {setting_name('run.id')}")
    assert str(caught.value) == f"{text} run.id --run-id"
    assert setting_name("run.id") == "run.id"


def test_a_dry_run_shows_what_set_changes_and_says_what_it_misses(capsys):
    written("behaviors: {A: {}, B: {max_steps: 5}}")
    assert main(["learn", "config.yaml", "--dry-run", "--set", "trainer.max_steps=77"]) == 0
    output = capsys.readouterr()
    assert "max_steps: 77" in output.out and "max_steps: 5\n" in output.out
    assert "Set behaviors.B.trainer.max_steps" in output.err
