"""Every command and key that takes a file, given each kind of bad one."""

import io
import random
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest
import torch

from mlrl.cli.main import command_names, main
from tests.formats.make import COMMANDS, CURRENT, TEXT
from tests.support.demos import write_demo
from tests.support.models import agent

HUGE, MEMORY_CAP = 4 << 30, 500 << 20
DAMAGES = ("missing", "empty", "cut", "binary", "other", "huge")


class File(NamedTuple):
    path: str
    """A pattern, for one of the saved runs' files."""
    commands: list[str]
    """`{}` stands for the path."""
    content: str | None = None
    other: str | bytes = '{"name": "Ball", "size": {"x": 1}}\n'
    """A sound file of another kind."""
    harmless: tuple[str, ...] = ()
    """Damage that cannot be told from a good file, or that the command is meant to outlive."""
    known_as: str | None = None
    """What the message says in its place when it is missing."""


TRAIN = "tracking=none tuned=none"
LEARN = "learn --set tracking=none --set env=3dball"
RESUME = "run.id=ppo run.resume=true"
RESUME_SWEEP = f"{COMMANDS['sweep']} run.id=sweep run.resume=true"
SCORE = "eval.max_steps=5 env=soccer"
HYDRA = "{num_layers: 1, hidden_units: 8, normalize: true}\n"
RUN_READERS = ["eval ppo", "export ppo", "sample ppo", "demo record ppo --out a.demo", RESUME]

FILES = [
    File(
        "game.yaml",
        ["learn {}", "learn {} --dry-run", "convert {}", "sweep {}"],
        "behaviors: {Ball: {trainer_type: ppo, max_steps: 100}}\n",
    ),
    File(
        "Ball.json",
        ["learn --curriculum {}"],
        '{"measure": "reward", "thresholds": [1], "parameters": {"mass": [1, 2]}}',
    ),
    File("samplers.yaml", ["learn --sampler {}"], "mass: {sampler-type: uniform, min_value: 1}\n"),
    File("rates.yaml", ["sweep {}"], "space: {trainer.learning_rate: [0.1, 0.01]}\n"),
    File(
        "own/mine.yaml",
        ["-cd own -cn mine", "-m -cd own -cn mine seed=1,2", "sweep -cd own -cn mine"],
        f"network: {HYDRA}",
    ),
    File(
        "my/network/mine.yaml",
        ["-cd my network=mine", "eval ppo --config-dir my network=mine"],
        HYDRA,
        known_as="network=mine",
    ),
    File("tunings/tuned/ppo/3dball.yaml", ["-cd tunings"], f"network: {HYDRA}", harmless=("missing",)),
    File(
        "outputs/ppo/3DBall.onnx",
        [
            "check {} --observations 8",
            "eval {}",
            "demo record {} --out a.demo",
            f"{TRAIN} {SCORE} eval.opponents=[{{}}]",
            f"{TRAIN} {SCORE} self_play=default self_play.opponents=[{{}}]",
        ],
    ),
    File(
        "expert.demo",
        [
            "demo info {}",
            "check outputs/ppo/3DBall.onnx --demo {}",
            f"{TRAIN} cloning=demos cloning.demo_path={{}}",
            f"{TRAIN} trainer=bc cloning.demo_path={{}}",
            f"{TRAIN} reward_signal=[gail] reward_signal.gail.demo_path={{}}",
        ],
    ),
    File(
        "outputs/ppo/checkpoints/*.pt",
        [
            *RUN_READERS,
            "eval {}",
            "export {}",
            f"{TRAIN} run.init_from={{}}",
            f"{TRAIN} trainer.init_path={{}}",
            f"{LEARN} --results-dir outputs --run-id new --initialize-from ppo",
        ],
        other=b"torch",
        known_as="ppo",
    ),
    File(
        "outputs/ppo/run.json",
        [*RUN_READERS, "compare ppo", "sync ppo", "doctor ppo --no-play"],
        other='{"format": "table"}',
        known_as="ppo",
    ),
    File("outputs/ppo/config.yaml", [RESUME, "compare ppo", "sync ppo", "eval outputs/ppo/3DBall.onnx"]),
    File("outputs/ppo/summary.json", ["compare ppo", "sync ppo"], harmless=("missing",)),
    File(
        "outputs/ppo/metrics.jsonl",
        ["compare ppo --metric Policy/Entropy", "compare ppo --html a.html", "sync ppo"],
        harmless=("missing", "empty", "cut"),
    ),
    File("outputs/sweep/run.json", [RESUME_SWEEP], other='{"kind": 3}', known_as="sweep"),
    # Without its run.json, a sweep's folder is one that holds runs.
    File("outputs/sweep/run.json", ["compare sweep"], other='{"kind": 3}', harmless=("missing",)),
    File("outputs/sweep/config.yaml", [RESUME_SWEEP, "sync sweep"]),
    File("outputs/sweep/study.log", [RESUME_SWEEP], harmless=("cut",)),
    File(
        "results/old/3DBall/checkpoint.pt",
        [f"{LEARN} --run-id old --resume", f"{LEARN} --initialize-from old"],
        other=b"torch",
        known_as="old",
    ),
    File(
        "results/old/run_logs/training_status.json",
        [f"{LEARN} --run-id old --resume"],
        '{"3DBall": {"checkpoints": []}}',
        harmless=("missing",),
    ),
    File(
        "text.txt",
        [f"{TRAIN} trainer=sequence env=text env.path={{}}", "eval text"],
        harmless=("cut", "other"),
    ),
    File(
        "prices.csv",
        [f"{TRAIN} trainer=sequence env=series env.path={{}}"],
        "price\n" + "1.5\n" * 20,
    ),
    File(
        "Game.x86_64",
        [
            f"{TRAIN} env=unity env.path={{}}",
            "learn --set tracking=none --env {}",
            "eval ppo env=unity env.path={}",
            "check outputs/ppo/3DBall.onnx env=unity env.path={}",
        ],
        "\x7fELF\2\1\1".ljust(64, "\0"),
    ),
]
CASES = [
    pytest.param(file, command, damage, id=f"{Path(file.path).name}-{number}-{damage}")
    for file in FILES
    for number, command in enumerate(file.commands)
    for damage in DAMAGES
    if damage not in file.harmless
]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A folder with a good file of every kind. Each case spoils one, and puts it back."""
    root = tmp_path_factory.mktemp("sound")
    for name in ("ppo", "text", "sweep"):
        shutil.copytree(CURRENT / name, root / "outputs" / name)
    for file in FILES:
        (root / file.path).parent.mkdir(parents=True, exist_ok=True)
        if file.content:
            (root / file.path).write_text(file.content)
    (root / "text.txt").write_text(TEXT)
    write_demo(root / "expert.demo", agent(8, continuous=2))
    torch.save({"Policy": {"weight": torch.ones(99)}}, root / "results/old/3DBall/checkpoint.pt")
    return root


def spoil(path, file, damage):
    content = path.read_bytes()
    path.unlink()
    if damage == "other" and file.other == b"torch":
        torch.save({"weight": torch.ones(3)}, path)
    elif damage != "missing":
        spoilt = {"empty": b"", "binary": random.Random(0).randbytes(5000), "other": str(file.other).encode()}
        with path.open("wb") as opened:
            opened.write(spoilt.get(damage, content[: len(content) * 2 // 3]))
            if damage == "huge":
                opened.truncate(HUGE)  # It takes no room on a disk that has sparse files.
        path.chmod(0o755)


@contextmanager
def memory_cap():
    import resource

    before = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + MEMORY_CAP, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


@pytest.mark.skipif(sys.platform != "linux", reason="needs sparse files and a cap on memory")
@pytest.mark.parametrize(("file", "command", "damage"), CASES)
def test_a_bad_file_exits_2_with_one_message_that_names_it(sound, file, command, damage, capsys, monkeypatch):
    monkeypatch.chdir(sound)
    (path,) = Path().glob(file.path)
    content = path.read_bytes()
    spoil(path, file, damage)
    try:
        with memory_cap():
            status = main(command.format(path).split())
    finally:
        path.write_bytes(content)

    *notes, message = capsys.readouterr().err.split("error: ")
    assert status == 2 and len(notes) == 1, message
    assert (file.known_as if damage == "missing" and file.known_as else path.name) in message
    assert len(message) < 500


def test_every_command_that_takes_a_file_is_in_the_table():
    tried = {command.split()[0] for file in FILES for command in file.commands}
    # test_ui spoils its store, and `runs` lists a damaged run as damaged.
    assert set(command_names()) - tried == {"train", "completion", "player", "ui", "runs"}


def test_running_out_of_memory_is_one_message(capsys):
    assert main([*TRAIN.split(), "network.hidden_units=1e15"]) == 1
    assert "error: out of memory" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["~nobody-at-all/a", "a" * 300, "\udce9"], ids=["tilde", "long", "latin-1"])
@pytest.mark.parametrize(
    "command",
    [
        "eval {}",
        "learn {}",
        "-cd {}",
        "demo info {}",
        "network.name='{}'",
        f"{TRAIN} trainer=sequence env=text env.path={{}}",
        f"{TRAIN} trainer=bc cloning.demo_path={{}}",
    ],
)
def test_an_odd_name_is_bad_input(command, name, monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())  # Like the real one, it takes any character.
    assert main(command.format(name).split()) == 2


@pytest.mark.parametrize("line", ["trials: 0", "space: {seed: one}", "overrides: [trainer.bta=1]"])
def test_a_sweep_s_file_is_named_for_its_own_keys(line, capsys):
    Path("mine.yaml").write_text(line)
    assert main(["sweep", "mine.yaml"]) == 2
    assert "error: mine.yaml: " in capsys.readouterr().err
