"""What any release has written opens today, and what a newer one wrote is refused by name."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from mlrl.cli.main import main
from mlrl.export.loading import load_model, session
from mlrl.training.folder import RunFolder
from tests.formats.make import COMMANDS, CURRENT, HERE, TEXT
from tests.support.sweeps import Pretence

SAVED = sorted(path.name for path in HERE.glob("run-*"))
RESUME_SWEEP = f"{COMMANDS['sweep']} run.id=sweep run.resume=true"


@pytest.fixture(params=SAVED)
def outputs(request):
    Path("text.txt").write_text(TEXT)
    return Path(shutil.copytree(HERE / request.param, "outputs"))


def run(line):
    return main(line.split())


def test_today_s_format_is_among_them_and_names_no_machine():
    assert CURRENT.name in SAVED, "run `python -m tests.formats.make`"
    for file in filter(Path.is_file, HERE.glob("run-*/**/*")):
        assert not re.search(rb"/(home|Users|tmp|work|root|var)/|[A-Z]:\\\\?[A-Z]\w{3}", file.read_bytes()), (
            file
        )


def likeliest(path):
    model = load_model(path)
    shapes = {
        each.name: [axis.dim_value or 5 for axis in each.type.tensor_type.shape.dim]
        for each in model.graph.input
    }
    inputs = {name: np.random.default_rng(0).random(shape, np.float32) for name, shape in shapes.items()}
    outputs = [
        each.name for each in model.graph.output if each.name.startswith(("deterministic", "recurrent"))
    ]
    return np.concatenate([values.ravel() for values in session(model).run(outputs, inputs)])


@pytest.mark.parametrize("name", ["ppo", "sac", "text"])
def test_a_run_exports_plays_and_resumes(outputs, name, capsys, caplog):
    folder = RunFolder(outputs / name)
    ((behavior, before),), curve = folder.summary()["behaviors"].items(), folder.metrics()

    assert run(f"export {name} --out again.onnx") == 0
    np.testing.assert_allclose(likeliest(Path("again.onnx")), likeliest(folder.model(behavior)), atol=1e-5)
    capsys.readouterr()
    assert run(f"eval {name} --json") == 0
    assert json.loads(capsys.readouterr().out)["behaviors"][behavior]["episodes"] > 0

    assert run(f"run.id={name} run.resume=true trainer.max_steps=160") == 0
    assert "warning" not in capsys.readouterr().err
    assert folder.summary()["behaviors"][behavior]["steps"] >= 160
    assert folder.metrics()[: len(curve)] == curve
    assert folder.metrics()[len(curve)]["step"] > before["steps"]


def test_runs_and_sweeps_compare(outputs, capsys):
    assert run("compare ppo sac sweep --json --html page.html") == 0
    compared = {
        Path(each["path"]): each["score"]
        for group in json.loads(capsys.readouterr().out)["groups"]
        for each in group["runs"]
    }
    assert len(compared) == 4
    assert compared[outputs / "ppo"] == RunFolder(outputs / "ppo").summary()["behaviors"]["3DBall"]["score"]


def test_a_sweep_goes_on_and_its_winner_composes(outputs, monkeypatch):
    assert run("--config-dir outputs/sweep --config-name best --cfg job") == 0
    workers = Pretence(monkeypatch)
    assert run(f"{RESUME_SWEEP} sweep.trials=3") == 0
    assert [job.name for job in workers.jobs] == ["trial-2"]
    assert RunFolder(outputs / "sweep").summary()["trials"]["complete"] == 3


READERS = ["eval ppo", "export ppo", "run.id=ppo run.resume=true", "tracking=none run.init_from=ppo"]


@pytest.mark.parametrize(
    ("file", "key", "command"),
    [
        *(("ppo/checkpoints/*.pt", "mlrl_checkpoint", command) for command in READERS),
        *(("ppo/run.json", "format", command) for command in [*READERS, "compare ppo", "sync ppo"]),
        ("sweep/run.json", "format", "compare sweep"),
        ("sweep/run.json", "format", RESUME_SWEEP),
        ("sweep/run.json", "search_format", RESUME_SWEEP),
    ],
    ids=lambda text: text[:14],
)
def test_a_newer_format_is_refused_by_name_and_left_alone(file, key, command, capsys):
    (path,) = Path(shutil.copytree(CURRENT, "outputs")).glob(file)
    if path.suffix == ".pt":
        torch.save(torch.load(path, weights_only=True) | {key: 99}, path)
    else:
        path.write_text(json.dumps(json.loads(path.read_text()) | {key: 99}))
    before = {each: each.read_bytes() for each in Path("outputs").rglob("*.*") if each.is_file()}

    assert run(command) == 2
    assert re.search(rf"outputs.{file[:3]}\S* has \w+ format 99, from a newer mlrl", capsys.readouterr().err)
    assert before == {each: each.read_bytes() for each in before}
