"""Neither force nor resume costs a run anything before the new one has something to show."""

import json
import shlex
import sys
from pathlib import Path

import gymnasium
import pytest
import yaml
from gymnasium.envs.classic_control import CartPoleEnv

from mlrl import Trainer
from mlrl.cli.main import main
from mlrl.core.errors import InputError
from mlrl.core.events import Checkpointed, Stop
from mlrl.runs import replacement
from mlrl.runs.folder import RunFolder
from mlrl.runs.lookup import find_run
from mlrl.training.checkpoints.io import Checkpoints
from mlrl.training.loop import TrainingLoop
from tests.support.mlagents import learn, written
from tests.support.players import CAMERA, VECTOR, Scripted, build
from tests.support.runs import SMALL, Killed, finished_run, kill_at, resume, small_run, weights
from tests.support.sweeps import InlinePool

SHORT = ("trainer.max_steps=300", "eval.interval=0", "eval.episodes=1")
FORCED = ("run.force=true", "seed=2", *SHORT)


def files(folder):
    """Each file's bytes, without locks and players' logs."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() and path.suffix != ".log" and not path.name.endswith(".lock")
    }


def fail(*_, **__):
    raise RuntimeError("the game broke")


def test_force_moves_the_runs_own_files_aside_and_says_where(caplog):
    run = finished_run("run")
    old = files(run.path)
    mine = {"notes.txt": b"1", "3DBall-good.onnx": b"2", "checkpoints/keep.pt": b"3", "logs/mine.txt": b"4"}
    (run.path / "logs").mkdir()
    for name, content in mine.items():
        (run.path / name).write_bytes(content)

    small_run("run", *FORCED)
    assert files(run.path / ".replaced") == old
    assert mine.items() <= files(run.path).items()
    assert run.summary().seed == 2 and max(line.step for line in run.metrics()) == 300
    assert f"kept in {run.path / '.replaced'}" in caplog.text
    assert RunFolder(Path("outputs")).runs(nested=True) == [run]

    second = {name: content for name, content in files(run.path).items() if name in old and name not in mine}
    small_run("run", *FORCED, "seed=3")
    assert second.items() <= files(run.path / ".replaced").items()


@pytest.mark.parametrize("ending", ["no game", "failure", "interrupt", "kill"])
def test_a_forced_run_that_saves_nothing_moves_nothing(ending, monkeypatch, capsys):
    before = files(finished_run("run").path)
    words = [*SMALL, "run.id=run", "run.force=true"]
    if ending == "kill":
        with pytest.raises(Killed):
            small_run("run", "run.force=true", listeners=[kill_at(1000)])
    elif ending == "interrupt":
        monkeypatch.setattr(TrainingLoop, "_limit", lambda loop: Stop("interrupted", "interrupted"))
        assert main(words) == 130
        out = capsys.readouterr().out
        assert "is as it was" in out and "and saved" not in out and "Resume:" not in out
    else:
        broken = "state.TrainingState.start" if ending == "no game" else "behavior.BehaviorTrainer.learn"
        monkeypatch.setattr(f"mlrl.training.{broken}", fail)
        with pytest.raises(RuntimeError, match="the game broke"):
            main(words)
    assert files("outputs/run") == before


def test_a_long_forced_run_saves_early_so_that_its_curves_show(monkeypatch):
    run, seen = finished_run("run"), []
    monkeypatch.setattr("mlrl.training.run_writer._FIRST_CHECKPOINT_SECONDS", 0)

    def look(event):
        if isinstance(event, Checkpointed):
            seen.append((event.steps["3DBall"], run.config()["seed"]))

    small_run("run", *FORCED, "trainer.max_steps=600", listeners=[look])
    assert 256 <= seen[0][0] < 400 and seen[0][1] == 2


@pytest.mark.slow
@pytest.mark.parametrize("moves", range(8))
def test_a_kill_while_the_files_move_is_undone_by_the_next_command(moves, monkeypatch):
    before, left, move = files(finished_run("run").path), iter(range(moves)), replacement.replace
    assert len(before) == 6  # And one move more for their folder.

    def move_or_die(source, target):
        if next(left, None) is None:
            raise Killed
        move(source, target)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(replacement, "replace", move_or_die)
        patch.setattr(replacement, "recover", lambda folder: None)
        small_run("run", *FORCED)
    run = find_run("run")
    assert files(run.path if moves < 7 else run.path / ".replaced") == before


def test_a_run_with_no_model_does_not_displace_one_that_has_one():
    run = finished_run("run")
    old = files(run.path)
    small_run("run", *FORCED)
    for path in [run.model("3DBall"), *Checkpoints(run.checkpoints).paths()]:
        path.unlink()
    small_run("run", *FORCED)
    assert files(run.path / ".replaced") == old


@pytest.mark.slow
def test_a_run_can_start_from_the_one_that_it_replaces():
    assert learn("--run-id b") == 0
    folder = Path("results/b")
    old, first = files(folder), weights(RunFolder(folder))
    assert learn("--run-id b --initialize-from b --force --set trainer.max_steps=0") == 0

    name = "Basic.policy.body.layers.0.weight"
    assert weights(RunFolder(folder))[name].equal(first[name])
    assert sorted(files(folder / ".replaced").values()) == sorted(old.values())
    assert any("tfevents" in name for name in old) and not list(folder.glob(".replaced/**/*tfevents*"))
    start = yaml.safe_load((folder / "configuration.yaml").read_text())["checkpoint_settings"]
    assert (start["force"], start["resume"]) == (False, False)

    (folder / ".replaced").rename("results/back")
    assert learn("--run-id back --resume") == 0
    assert {name for name in old if "tfevents" in name} <= files("results/back").keys()


@pytest.mark.parametrize("key", ["force", "resume"])
def test_a_saved_configuration_asks_for_neither_force_nor_resume(key, capsys):
    assert learn() == 0
    before = files("results/ppo")
    saved = yaml.safe_load(before["configuration.yaml"])
    saved["checkpoint_settings"][key] = True  # As ML-Agents saves it.
    assert learn(config=saved) == 2
    assert "exists" in capsys.readouterr().err and files("results/ppo") == before


def test_a_program_that_only_opens_a_run_changes_nothing():
    before = files(finished_run("run").path)
    Trainer(*SMALL, "run.id=run", "run.force=true").close()
    with Trainer("run.id=run", "run.resume=true", "trainer.max_steps=9000") as trainer:
        trainer.stop()
        trainer.train()
    assert files("outputs/run") == before


@pytest.mark.slow
def test_a_resume_in_a_build_that_does_not_fit_changes_nothing(tmp_path, capsys):
    config = "default_settings: {max_steps: 100, hyperparameters: {batch_size: 32, buffer_size: 64}}"
    flags = "--set eval.episodes=1 --set eval.interval=0 --env"
    assert learn(flags, build(tmp_path / "a", Scripted(specs={"A": VECTOR})), config=config, game=None) == 0
    before, other = files("results/ppo"), build(tmp_path / "b", Scripted(specs={"A": CAMERA}))
    capsys.readouterr()
    assert learn(f"--resume {flags}", other, config=config.replace("100", "200"), game=None) == 2
    out, err = capsys.readouterr()
    assert "cannot resume" in err and "Resume:" not in out
    assert files("results/ppo") == before


@pytest.mark.parametrize("steps", [300, 600])
def test_a_resume_whose_game_fails_at_its_first_step_changes_nothing(steps, monkeypatch):
    before = files(small_run("run", *SHORT, "env=gym", "env.id=CartPole-v1", "env.num_envs=1").path)
    monkeypatch.setattr(CartPoleEnv, "step", fail)
    with pytest.raises(Exception, match="the game broke"):
        resume("run", f"trainer.max_steps={steps}", "trainer.beta=0.1")
    assert files("outputs/run") == before


def test_a_refused_resume_does_not_rename_a_damaged_checkpoint():
    run = finished_run("run")
    (run.checkpoints / "step-000000009999.pt").write_bytes(b"cut")
    before = files(run.path)
    with pytest.raises(InputError, match="cannot resume"):
        resume("run", "network.hidden_units=8")
    assert files(run.path) == before


@pytest.mark.parametrize(
    "line",
    [
        "run.id=typo run.resume=true env.id=CartPole-v1",
        "run.resume=true env.id=CartPole-v1",
        "run.id=typo run.resume=true env=unity env.path=absent",
        "-m seed=1,2 run.id=typo run.resume=true env=unity env.path=absent",
        "sweep run.id=typo run.resume=true env=unity",
        "learn --run-id typo --resume --env absent",
        "learn --run-id typo --resume --inference --env absent",
    ],
)
def test_a_resume_of_nothing_says_so(line, capsys):
    assert main(line.split()) == 2
    error = capsys.readouterr().err
    assert ("there is no " in error and "typo" in error) or "say which run" in error
    assert not list(Path().iterdir())


def test_a_program_is_told_that_there_is_nothing_to_resume():
    with pytest.raises(InputError, match="there is no run to resume"):
        Trainer({"run": {"id": "typo", "resume": True}, "env": {"name": "unity", "path": "absent"}})


@pytest.mark.parametrize("facts", [{}, {"kind": "sweep"}, {"format": 1, "versions": {"node": "22"}}, [1]])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        *((f"{command} theirs", "is not an mlrl run") for command in ("eval", "export", "sync")),
        ("compare theirs", "there is no run in theirs"),
        ("run.id=theirs run.resume=true", "there is no run to resume"),
        ("run.id=theirs run.force=true", "files that no run made"),
        ("-m seed=1,2 run.id=theirs run.force=true", "files that no run made"),
        ("sweep run.id=theirs run.resume=true", "there is no sweep"),
    ],
)
def test_another_programs_run_json_makes_no_run(facts, line, cause, capsys):
    written(json.dumps(facts), "outputs/theirs/run.json")
    written("run: {name: theirs}", "outputs/theirs/config.yaml")
    written("", "outputs/theirs/checkpoints/epoch-1.pt")
    before = files("outputs")
    assert main(line.split()) == 2
    assert cause in capsys.readouterr().err
    assert files("outputs") == before


@pytest.mark.slow
@pytest.mark.parametrize("command", ["train", "learn"])
def test_the_resume_line_works_when_pasted(command, monkeypatch, capsys):
    game = "gymnasium.envs.classic_control:CartPole-v1"
    written("import gymnasium\ngymnasium.register('Mine-v0', '" + game[:-3] + "Env')", "own_game.py")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setenv("MLRL_TRUSTED_MODULES", "")
    words = [*SMALL, *SHORT, "env=gym", "env.id=own_game:Mine-v0"]
    if command == "learn":
        words = ["learn", "--force", *(f"--set={word}" for word in words)]
    else:
        words += ["run.root=my runs"]

    def typed(arguments):
        monkeypatch.setenv("MLRL_TRUSTED_MODULES", "")
        monkeypatch.setattr(sys, "argv", ["mlrl", *arguments])
        try:
            return main(arguments)
        finally:
            sys.modules.pop("own_game", None)
            gymnasium.registry.pop("Mine-v0", None)

    with monkeypatch.context() as patch:
        stop = Stop("interrupted", "interrupted")
        patch.setattr(TrainingLoop, "_limit", lambda loop: stop if any(loop.state.steps.values()) else None)
        assert typed(words) == 130
    program, *pasted = shlex.split(capsys.readouterr().out.split("Resume: ")[1].splitlines()[0])
    assert typed(pasted if program == "mlrl" else ["learn", *pasted]) == 0
    assert "Resuming" in capsys.readouterr().out


CART_POLES = ("-m", *SMALL, *SHORT, "run.id=many", "env=gym", "env.id=CartPole-v1", "env.num_envs=1")


@pytest.fixture
def multirun(monkeypatch):
    """The files of a finished multirun. Its runs, and those of later ones, train in this process."""
    monkeypatch.setattr("mlrl.search.runner.ProcessPool", InlinePool)
    assert main([*CART_POLES, "seed=1,2"]) == 0
    return files("outputs/many")


@pytest.mark.slow
def test_a_forced_multirun_whose_runs_fail_before_an_update_replaces_nothing(multirun, monkeypatch):
    monkeypatch.setattr("mlrl.training.behavior.BehaviorTrainer.learn", fail)
    monkeypatch.setattr(TrainingLoop, "_limit", lambda loop: sum(loop.state.steps.values()) > 9 and fail())
    assert main([*CART_POLES, "seed=1,2", "run.force=true"]) == 1
    assert files("outputs/many") == multirun


@pytest.mark.slow
@pytest.mark.parametrize("source", ["run.init_from=many/trial-1", "eval.opponents=[outputs/many/trial-1]"])
def test_a_forced_multirun_cannot_use_the_runs_that_it_replaces(multirun, source, capsys):
    assert main([*CART_POLES, "seed=1,2", "run.force=true", source]) == 2
    assert "trial-1 is in the multirun that this one would replace" in capsys.readouterr().err
    assert files("outputs/many") == multirun


@pytest.mark.slow
def test_a_run_is_found_again_after_a_forced_multirun_was_killed(multirun):
    replacement.set_aside(RunFolder(Path("outputs/many")))
    assert find_run("many/trial-1").summary().seed == 2
    assert files("outputs/many") == multirun


@pytest.mark.slow
def test_a_multirun_is_replaced_only_by_one_that_saves_a_model(monkeypatch):
    monkeypatch.setattr("mlrl.search.runner.ProcessPool", InlinePool)
    words = ["-m", *SMALL, *SHORT, "run.id=many"]
    assert main([*words, "seed=1,2"]) == 0
    written("mine", "outputs/many/trial-0/notes.txt")
    before = files("outputs/many")
    assert main([*words, "seed=1,2", "run.force=true", "run.init_from=absent"]) == 1
    assert files("outputs/many") == before

    assert main([*words, "seed=3", "run.force=true"]) == 0
    assert files("outputs/many/.replaced") | {"trial-0/notes.txt": b"mine"} == before
    assert [run.summary().seed for run in find_run("many").runs(nested=True)] == [3]
    assert Path("outputs/many/trial-0/notes.txt").exists()
