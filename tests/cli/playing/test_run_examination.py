import json
import re
import shutil
from pathlib import Path

import pytest

from mlrl.cli.main import main
from mlrl.cli.playing import run_scoring
from tests.support.engine import engine_build, engine_settings
from tests.support.runs import finished_run, small_run

RELEASED = Path(__file__).parents[2] / "formats/run-1-checkpoint-1"


@pytest.fixture
def doctor(capsys):
    def doctor(*arguments, status=0):
        capsys.readouterr()
        assert main(["doctor", *map(str, arguments), "--json"]) == status
        report = json.loads(capsys.readouterr().out)
        return report, {finding["id"]: finding for finding in report["findings"]}

    return doctor


@pytest.mark.slow
def test_a_model_that_learned_beats_random_play(doctor):
    small_run(
        "run",
        "env=gym",
        "env.id=CartPole-v1",
        "trainer.learning_rate=0.01",
        "trainer.num_epoch=3",
        "eval.episodes=20",
    )
    report, findings = doctor("run")
    played = report["behaviors"]["CartPole-v1"]["played"]
    assert played["model"]["mean"] > played["random"]["mean"] + 10
    assert all(finding["severity"] == "note" for finding in findings.values())


@pytest.mark.slow
def test_a_model_that_did_not_is_told_so(capsys):
    small_run("run", "env=gym", "env.id=CartPole-v1", "trainer.max_steps=300", "trainer.learning_rate=1e-9")
    assert main(["doctor", "run", "eval.deterministic=false", "eval.episodes=20"]) == 0
    out = capsys.readouterr().out
    assert "warning: no_better_than_random" in out
    assert re.search(r"Random play: .* 220 episodes", out), "a close result is played again, for longer"


def test_a_run_without_an_update_is_an_error(doctor):
    small_run("run", "trainer.max_steps=100")
    assert list(doctor("run", "--no-play", status=1)[1]) == ["no_updates"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ppo", "sac", "text"])
def test_runs_of_the_first_release_are_read_and_left_unchanged(name, doctor):
    folder = shutil.copytree(RELEASED / name, Path("old"))
    before = sorted(folder.rglob("*"))
    report, _ = doctor(folder)
    assert report["status"] == "finished" and sorted(folder.rglob("*")) == before


def test_a_run_that_cannot_be_played_is_still_read(capsys):
    shutil.rmtree(finished_run("run").checkpoints)
    assert main(["doctor", "run"]) == 0
    out, err = capsys.readouterr()
    assert "3DBall scores" in out and "the model was not played" in err


@pytest.mark.slow
def test_ctrl_c_skips_the_play(doctor, monkeypatch):
    def interrupted(target):
        raise KeyboardInterrupt

    monkeypatch.setattr(run_scoring, "at_both_time_scales", interrupted)
    finished_run("run")
    assert "played" in doctor("run")[0]["behaviors"]["3DBall"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rum"], "Did you mean 'run'"),
        ([RELEASED / "sweep"], "is a sweep. Name one of the runs"),
        (["run", "env=basic"], "was trained with"),
    ],
)
def test_bad_input(arguments, message, capsys):
    finished_run("run")
    assert main(["doctor", *map(str, arguments)]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("faulty", [True, False])
def test_a_game_that_depends_on_the_time_scale_is_found(faulty, doctor, tmp_path):
    finished_run("run")
    game = engine_build(tmp_path, gravity_in_update=faulty)
    report, findings = doctor(
        "run", "env=unity", f"env.path={game}", "eval.episodes=20", "eval.max_steps=200"
    )
    assert [launch["time_scale"] for launch in engine_settings(tmp_path)] == [[20], [20], [1]]
    assert report["behaviors"]["3DBall"]["time_scales"].keys() == {"20", "1"}
    assert ("time_scale" in findings) == faulty
