import json

import pytest
from PIL import Image

from mlrl.cli.main import main
from tests.support.runs import small_run


@pytest.fixture
def evaluate(capsys):
    def evaluate(*arguments):
        assert main(["eval", *map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)["behaviors"]

    return evaluate


def test_a_model_trained_in_real_unity_balances_our_ball(evaluate, unity_files):
    score = evaluate(unity_files / "models/3DBall.onnx", "env=3dball", "--episodes", 50)["3DBall"]
    assert score["mean"] >= 90 and score["episodes"] == 50


def test_a_run_and_its_model_score_alike(evaluate):
    run, same = small_run("run"), ("eval.deterministic=true", "--episodes", 30)
    by_id, by_model = evaluate("run", *same)["3DBall"], evaluate(run.model("3DBall"), *same)["3DBall"]
    assert by_id["mean"] == pytest.approx(by_model["mean"], abs=0.02) and by_id["mean"] < 3
    assert evaluate("run", *same, "eval.parameters.gravity=1")["3DBall"]["mean"] > 1.5 * by_id["mean"]


def test_a_long_evaluation_shows_its_progress_outside_the_json(monkeypatch, capsys):
    small_run("run", "trainer.max_steps=0")
    monkeypatch.setattr("mlrl.cli.commands.eval._PROGRESS_SECONDS", 0)
    assert main(["eval", "run", "eval.max_steps=3", "--json"]) == 0
    out, err = capsys.readouterr()
    assert "Evaluating, 3 game steps so far" in err and json.loads(out)["behaviors"]["3DBall"]["cut"] == 4


def test_video(evaluate, tmp_path):
    small_run("run")
    evaluate("run", "--video", tmp_path / "film.gif")
    with Image.open(tmp_path / "film.gif") as film:
        assert film.n_frames > 3


def test_export_writes_the_shipped_model_again_and_the_other_beside_it(capsys):
    run = small_run("run", "eval.interval=250", "trainer.learning_rate=0.3")
    shipped = run.model("3DBall").read_bytes()
    run.model("3DBall").unlink()

    assert main(["export", "run"]) == 0 and main(["export", "run", "--policy", "last"]) == 0
    assert run.model("3DBall").read_bytes() == shipped != run.model("3DBall", "-last").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["eval", "rum"], "Did you mean 'run'"),
        (["export", "rum"], "Did you mean 'run'"),
        (["export", "run", "--behavior", "Ball"], "Did you mean '3DBall'"),
        (["eval", "absent.onnx", "env=3dball"], "absent.onnx does not exist"),
        (["eval", "copy.onnx"], "say which game"),
        (["eval", "copy.onnx", "env=basic"], "copy.onnx cannot play Basic"),
        (["eval", "run", "env=basic"], "was trained with observations [8]"),
        (["eval", "run", "--video", "film.avi"], "should end in .gif"),
    ],
)
def test_bad_input(arguments, message, capsys, tmp_path):
    run = small_run("run", "trainer.max_steps=0")
    (tmp_path / "copy.onnx").write_bytes(run.model("3DBall").read_bytes())
    assert main(arguments) == 2
    assert message in capsys.readouterr().err
