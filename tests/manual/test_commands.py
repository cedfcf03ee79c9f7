"""Follows each page from top to bottom in an empty folder, as its reader would.

Commands of mlrl and Python snippets run in this process. Runs are cut short, and what needs another machine
has a stand-in. The commands of other programs are checked without being run, and an unknown program fails.
"""

import pydoc_data.topics
import re
import shlex
import shutil
import tomllib
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from math import sin
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

import mlrl
from mlrl.cli.main import main
from mlrl.envs import ENVIRONMENTS
from mlrl.envs.unity.settings import UnitySettings
from tests.support.extension import register_extension
from tests.support.manual import PAGES, ROOT
from tests.support.mlflow import tracking_to, with_store
from tests.support.players import launcher
from tests.support.sweeps import InlinePool

STEPS = 128
SHORT_PLAY = ["eval.episodes=2", "eval.max_steps=8"]
SHORT_RUN = [*SHORT_PLAY, f"trainer.max_steps={STEPS}", "eval.interval=0", "tracking=none"]
SHORT_SWEEP = [*SHORT_RUN, f"eval.interval={STEPS // 2}", "sweep.trials=2", "sweep.confirm_seeds=0"]
BUILDS = {"Game": "soccer"}
"""The built-in task that stands in for a Unity build. For any other, and for the Editor, it is 3dball."""
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
NOT_OURS = {".", "ruff", "mypy", "lint-imports", "micromamba", "zensical"}
"""Programs whose arguments name nothing of mlrl's."""

GIVEN = {
    "model-check.md": """
        mlrl env=3dball run.id=ball
        mlrl export ball --out 3DBall.onnx
        mlrl demo record ball --out Ball.demo""",
    "self-play.md": """
        mlrl trainer=poca env=soccer run.id=last-week
        mlrl trainer=poca env=soccer run.id=my-run
        mlrl export last-week --out Shipped.onnx""",
}
"""Commands that make what a page takes its reader to have."""


def write(text):
    def make(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")

    return make


OWNED = {
    r"([\w/]+/)?3DBall\.yaml": write("behaviors: {3DBall: {trainer_type: ppo}}"),
    r"Builds/\w+": lambda path: launcher(path.parent, ["false"], path.name),
    r"poems\.txt": write(pydoc_data.topics.topics["assignment"][:3000]),
    r"river\.csv": write("day,level\n" + "".join(f"{day},{sin(day / 9):.3f}\n" for day in range(1500))),
    r"examples/.+": lambda path: shutil.copytree(ROOT / "examples", "examples"),
}
"""The reader's own files, each made when a command first names it."""


def stand_in(settings, seed, logs=None):
    settings.check()
    return ENVIRONMENTS.validate(BUILDS.get(settings.label, "3dball")).build(seed)


def shortened(words):
    """Two seeds at most. A length that is written out stays above the default, so that a resume trains."""
    cuts = {
        r"(seed=\d+,\d+)[\d,]+": r"\1",
        r"seed=range\(\d+\)": "seed=range(2)",
        r"(trainer\.max_steps|sweep\.trial_steps)=[\d_e]+": rf"\1={2 * STEPS}",
    }
    for pattern, cut in cuts.items():
        words = [re.sub(f"^{pattern}$", cut, word) for word in words]
    if "--episodes" in words:
        words[words.index("--episodes") + 1] = "2"
    written = [word for word in words if word.startswith("trainer.max_steps=")]
    match words:
        case ["learn", *rest]:
            return ["learn", *(f"--set={word}" for word in SHORT_RUN), *rest]
        case [first, *_] if first == "sweep" or "hydra/sweeper=optuna" in words:
            return [*words, *SHORT_SWEEP, *written]
        case ["eval", *_] | ["demo", "record", *_]:
            return [*words, *SHORT_PLAY]
        case [first, *_] if first.isalpha():
            return words
    return [*words, *SHORT_RUN, *written]


class Reader:
    def __init__(self, monkeypatch, capsys):
        self._monkeypatch, self._capsys = monkeypatch, capsys
        self._names = {}
        monkeypatch.setattr("socket.socket.connect", lambda _, place: pytest.fail(f"a page dialled {place}"))
        monkeypatch.setattr(UnitySettings, "build", stand_in)
        monkeypatch.setattr("mlrl.search.runner.ProcessPool", InlinePool)
        monkeypatch.setattr("mlrl.search.workers.cluster.ClusterPool", InlinePool)
        monkeypatch.setattr(mlrl, "Trainer", partial(mlrl.Trainer, "tracking=none"))
        # These two would wait for ever.
        monkeypatch.setattr("mlrl.tracking.ui.serve", lambda *arguments: None)
        monkeypatch.setattr("mlrl.envs.unity.player.play", lambda *arguments: None)

    def follow(self, block):
        if block.file:
            write(block.text)(block.file)
        match block.language:
            case "bash":
                for words in block.commands():
                    self.type(words)
            case "python":
                self._capsys.readouterr()
                source = re.sub(r"\(steps=\d+", f"(steps={STEPS}", block.text)
                exec(compile(source, block.place, "exec"), self._names)
                printed = self._capsys.readouterr().out.splitlines()
                assert set(re.findall(r"print\(.*\)  # (.+)", block.text)) <= set(printed)
            case "yaml":
                assert yaml.safe_load(block.text)
            case "toml":
                assert tomllib.loads(block.text)
            case language:
                assert language == "text", "mark what a command prints as text"

    def type(self, words):
        program, *arguments = words
        match [re.sub(r"^.*/|3$", "", program), *arguments]:
            case ["PYTHONPATH=.", *command]:
                self._monkeypatch.syspath_prepend(Path.cwd())
                self.type(command)
            case ["mlrl", *rest] | ["python", "-m", "mlrl", *rest]:
                self._mlrl(rest)
            case ["mlrl-learn", *rest]:
                self._mlrl(["learn", *rest])
            case ["docker", "run", *rest]:
                self._docker(rest)
            case ["docker", "build", "-t", "mlrl", "."]:
                assert (ROOT / "Dockerfile").exists()
            case ["dask", name, *rest]:
                import_module(f"distributed.cli.dask_{name}").main.make_context(name, rest)
            case ["pip", "install", *targets]:
                self._pip(targets)
            case ["python", "-m", module, *_]:
                assert find_spec(module)
            case ["python", script, *rest]:
                path = ROOT / script
                source = (path / "__main__.py" if path.is_dir() else path).read_text("utf-8")
                assert all(f'"{flag}"' in source for flag in rest if flag.startswith("--"))
            case ["pytest", *rest]:
                assert all((ROOT / path).exists() for path in rest if "/" in path)
            case _:
                assert program in NOT_OURS or Path(program).name in NOT_OURS or (ROOT / program).is_file()

    def _mlrl(self, words):
        for value in (word.rpartition("=")[2] for word in words):
            for pattern, make in OWNED.items():
                if re.fullmatch(pattern, value) and not Path(value).exists():
                    make(Path(value))
        if words[:1] == ["ui"]:  # The runs were not tracked.
            with_store()
        self._monkeypatch.setattr("sys.argv", ["mlrl", *words])
        self._capsys.readouterr()
        try:
            status = main(shortened(words))
        except SystemExit as leaving:
            status = leaving.code
        if status:
            output = "".join(self._capsys.readouterr())
            shortened_run = words[:1] == ["doctor"] and "error: no_updates" in output
            assert shortened_run, f"mlrl {shlex.join(words)}\n{output}"

    def _docker(self, words):
        """What the image would run."""
        options = {"--entrypoint": "mlrl-learn"}
        while (flag := words.pop(0)) != "mlrl":
            if flag not in ("--rm", "-it"):
                assert flag in ("--entrypoint", "--user", "-p", "-v")
                options[flag] = words.pop(0)
        self.type([options["--entrypoint"], *words])

    def _pip(self, targets):
        for target in (word for word in targets if not word.startswith("-")):
            place, _, extras = target.rstrip("]").partition("[")
            if place.startswith("."):
                assert (ROOT / place / "pyproject.toml").exists()
                assert not extras or set(extras.split(",")) <= EXTRAS.keys()
            elif not place.startswith("git+") and not place.endswith(".whl"):
                needed = Requirement(target)
                assert needed.name != "mlrl" or needed.url, "mlrl is on no package index"
            if place == "./examples/extension":
                register_extension(self._monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if page.blocks], ids=repr)
def test_a_reader_can_follow_the_page(page, monkeypatch, capsys):
    reader = Reader(monkeypatch, capsys)
    for line in GIVEN.get(page.path.name, "").strip().splitlines():
        reader.type(shlex.split(line))
    with tracking_to(None):  # A page may set MLflow's tracking URI, which must not outlast it.
        for block in page.blocks:
            try:
                reader.follow(block)
            except Exception as error:
                error.add_note(f"in the block at {block.place}")
                raise


@pytest.mark.parametrize(
    "line",
    [
        "mlrl env=basic trainer.lamda=1",
        "mlrl eval",
        "pip install 'mlrl[dask]'",
        "pip install '.[ray]'",
        "make",
    ],
)
def test_a_wrong_command_is_noticed(line, monkeypatch, capsys):
    with pytest.raises(AssertionError):
        Reader(monkeypatch, capsys).type(shlex.split(line))
