"""What any release has written opens today, and what a newer one wrote is refused by name."""

import json
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from gymnasium.envs.classic_control import CartPoleEnv

from mlrl import Trainer
from mlrl.cli.main import main
from mlrl.export.loading import OnnxSession, load_model
from mlrl.runs.folder import RunFolder
from tests.formats.make import (
    ARCHIVE,
    COMMANDS,
    CURRENT,
    HERE,
    LEARN,
    MULTIRUN,
    PLAYER,
    PROGRAM,
    RUNS,
    SWEEP,
    TEXT,
)
from tests.support.sweeps import FakePool

SAVED = sorted(path.name for path in HERE.glob("run-*") if path.is_dir())
MIGRATED = ("/checkpoint/curriculum/begun",)
OFFLINE = ("bc", "text", "series", "buckets")
RESUME_SWEEP = f"{COMMANDS['sweep']} run.id=sweep run.resume=true"


@pytest.fixture(params=SAVED)
def outputs(request):
    Path("text.txt").write_text(TEXT)
    with tarfile.open(HERE / f"{request.param}.tar.xz") as archive:
        archive.extractall(filter="data")
    return Path(shutil.copytree(HERE / request.param, "outputs", dirs_exist_ok=True))


def run(line):
    return main(line.split())


def test_today_s_format_is_among_them_and_names_no_machine(outputs):
    assert CURRENT.is_dir() and ARCHIVE.is_file(), "run `python -m tests.formats.make`"
    for file in filter(Path.is_file, Path().rglob("*")):
        assert not re.search(rb"/(home|Users|tmp|work|root|var)/|[A-Z]:\\\\?[A-Z]\w{3}", file.read_bytes()), (
            file
        )


def greedy_actions(path):
    model = load_model(path)
    shapes = {
        each.name: [axis.dim_value or 5 for axis in each.type.tensor_type.shape.dim]
        for each in model.graph.input
    }
    inputs = {name: np.random.default_rng(0).random(shape, np.float32) for name, shape in shapes.items()}
    outputs = [
        each.name for each in model.graph.output if each.name.startswith(("deterministic", "recurrent"))
    ]
    return np.concatenate([values.ravel() for values in OnnxSession(model).run(outputs, inputs)])


def key_paths(value, path=""):
    """The path of every key in nested dicts and lists."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}/{key}"
            yield from key_paths(item, f"{path}/{key}")
    elif isinstance(value, list | tuple):
        for item in value:
            yield from key_paths(item, path)


def stored_keys(folder):
    """The keys of a folder's records and latest checkpoint. A renamed one may be skipped in silence."""
    stored = {name: json.loads((folder / name).read_bytes()) for name in ("run.json", "summary.json")}
    if checkpoints := sorted(folder.glob("checkpoints/step-*.pt")):
        stored["checkpoint"] = torch.load(checkpoints[-1], weights_only=True) | {"config": None}
        stored["replay"] = [
            torch.load(path, weights_only=True) for path in folder.glob("checkpoints/replay/*")
        ]
    return {key for key in key_paths(stored) if not key.startswith(MIGRATED)}


@pytest.mark.parametrize("name", ["ppo", "sac", "text", *RUNS])
def test_a_run_exports_plays_and_resumes(outputs, name, capsys):
    folder = RunFolder(outputs / name)
    ((behavior, before),), curve = folder.summary().behaviors.items(), folder.metrics()
    keys, steps = stored_keys(folder.path), before.steps + 96

    assert run(f"export {name} --out again.onnx") == 0
    np.testing.assert_allclose(
        greedy_actions(Path("again.onnx")), greedy_actions(folder.model(behavior)), atol=1e-5
    )
    capsys.readouterr()
    assert run(f"eval {name} --json{' env=3dball' * (name == 'bc')}") == 0
    assert json.loads(capsys.readouterr().out)["behaviors"][behavior]["episodes"] > 0

    assert run(f"run.id={name} run.resume=true trainer.max_steps={steps}") == 0
    assert "warning" not in capsys.readouterr().err
    assert folder.summary().behaviors[behavior].steps >= steps
    assert folder.metrics()[: len(curve)] == curve
    assert folder.metrics()[len(curve)].step > before.steps
    if name in OFFLINE:  # They used to save an empty buffer.
        keys = {key for key in keys if "/experience" not in key}
    assert not keys - stored_keys(folder.path)


def test_a_results_folder_exports_compares_and_resumes(outputs, capsys):
    folder = Path("results/learnt")
    keys, curve = stored_keys(folder), RunFolder(folder).metrics()
    assert "Student" in yaml.safe_load((folder / "config.yaml").read_bytes())["run"]["refused_behaviors"]

    assert run(f"export {folder} --policy last --out again.onnx") == 0
    np.testing.assert_allclose(
        greedy_actions(Path("again.onnx")), greedy_actions(folder / "Basic.onnx"), atol=1e-5
    )
    assert run(f"compare {folder}") == 0
    assert run(f"eval {folder}/Basic/checkpoint.pt env=basic") == 0

    config = Path("old.yaml")
    config.write_text(config.read_text().replace("max_steps: 96", "max_steps: 192"))
    assert run(f"{LEARN} --resume {PLAYER}") == 0
    assert (folder / "Basic/Basic-192.onnx").is_file()
    assert RunFolder(folder).metrics()[: len(curve)] == curve
    assert not keys - stored_keys(folder)


def test_a_program_s_unfinished_run_goes_on_and_its_snapshot_loads(outputs):
    keys, (snapshot,) = stored_keys(outputs / "program"), outputs.glob("program/snapshots/*.pt")
    assert run(f"export {snapshot} --out snapshot.onnx") == 0

    with Trainer("run.id=program", "run.resume=true", env=CartPoleEnv) as trainer:
        assert (trainer.status.step, trainer.status.updates) == (60, 1)
        assert trainer.train(24).updates == 2
    assert not keys - stored_keys(outputs / "program")

    with Trainer(PROGRAM.split(), "run.id=new", f"run.init_from='{snapshot}'", env=CartPoleEnv) as trainer:
        np.testing.assert_array_equal(greedy_actions(trainer.export()), greedy_actions(Path("snapshot.onnx")))


def test_a_multirun_keeps_its_runs_and_takes_more(outputs, monkeypatch, capsys):
    keys, workers = stored_keys(outputs / "multirun"), FakePool(monkeypatch)
    assert run("export multirun/trial-1 --out again.onnx") == 0
    assert run(f"{MULTIRUN} seed=1,2,3 run.resume=true") == 0
    assert [(job.name, job.config["seed"]) for job in workers.jobs] == [("trial-2", 3)]
    assert not keys - stored_keys(outputs / "multirun")

    capsys.readouterr()
    assert run("compare multirun --json") == 0
    groups = json.loads(capsys.readouterr().out)["groups"]
    assert [group["seeds"] for group in groups] == [3], "old and new runs have the same settings"


def test_a_confirmed_sweep_keeps_its_runs_and_takes_more_seeds(outputs, monkeypatch):
    keys, workers = stored_keys(outputs / "confirmed"), FakePool(monkeypatch)
    assert run("compare confirmed") == 0
    assert run(f"{SWEEP} sweep.confirm_seeds=2 run.resume=true") == 0
    assert {job.name for job in workers.jobs} == {"confirm-baseline-1000001", "confirm-trial-1-1000001"}
    assert not keys - stored_keys(outputs / "confirmed")


def test_runs_and_sweeps_compare(outputs, capsys):
    assert run("compare ppo sac sweep --json --html page.html") == 0
    compared = {
        Path(each["path"]): each["score"]
        for group in json.loads(capsys.readouterr().out)["groups"]
        for each in group["runs"]
    }
    assert len(compared) == 4
    assert compared[outputs / "ppo"] == RunFolder(outputs / "ppo").summary().behaviors["3DBall"].score


def test_a_sweep_goes_on_and_its_winner_composes(outputs, monkeypatch):
    assert run("--config-dir outputs/sweep --config-name best --cfg job") == 0
    workers = FakePool(monkeypatch)
    assert run(f"{RESUME_SWEEP} sweep.trials=3") == 0
    assert [job.name for job in workers.jobs] == ["trial-2"]
    assert RunFolder(outputs / "sweep").summary().as_dict()["trials"]["complete"] == 3


READERS = ["eval ppo", "export ppo", "run.id=ppo run.resume=true", "tracking=none run.init_from=ppo"]


@pytest.mark.parametrize(
    ("file", "key", "command"),
    [
        *(("ppo/checkpoints/*.pt", "mlrl_checkpoint", command) for command in READERS),
        *(("ppo/run.json", "format", command) for command in [*READERS, "compare ppo", "sync ppo"]),
        ("sweep/run.json", "format", "compare sweep"),
        ("sweep/run.json", "format", RESUME_SWEEP),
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
