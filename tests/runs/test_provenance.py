from pathlib import Path

import pytest

import mlrl
from mlrl.cli.main import main
from mlrl.envs import ENVIRONMENTS
from mlrl.envs.unity.settings import UnitySettings
from mlrl.runs import provenance
from mlrl.runs.lookup import find_run, find_runs
from mlrl.utils.files import write_text
from tests.support.git import commit
from tests.support.players import launcher
from tests.support.sweeps import InlinePool

QUICK = [
    "env=basic",
    "tuned=none",
    "tracking=none",
    "trainer.max_steps=64",
    "eval.episodes=1",
    "eval.max_steps=5",
]


@pytest.mark.parametrize(
    "words",
    [
        ["env.kwargs.api_key=hunter2"],
        ["+env.kwargs={login: {password: hunter2}}"],
        ["env.args=[--token,hunter2]"],
        ["env.args=['-password','hunter2']"],
        ["env.kwargs.token=other,hunter2"],
        ["tracking.uri=postgresql://ada:hunter2 x@db/runs"],
        ["--set=tracking.uri=https://host?token=hunter2"],
        ["--env-args", "-password", "hunter2"],
        ["tracking.tags.secret=hunter2"],
    ],
)
def test_a_secret_in_a_command_is_hidden(words):
    shown = provenance.redact_words(["seed=1", *words], {})
    assert shown[0] == "seed=1"
    assert len(shown) == 1 + len(words)
    assert "hunter2" not in str(shown)


def test_a_run_records_its_command_and_code_and_a_resume_adds_to_them():
    head = commit({"game.py": "a = 1\n"})
    assert main([*QUICK, "run.id=a"]) == 0
    first = find_run("a").info()
    assert (first.command, first.overrides) == (["mlrl", *QUICK, "run.id=a"], [*QUICK, "run.id=a"])
    assert (first.code.commit, first.code.diff_hash, first.build) == (head, None, None)

    Path("game.py").write_text("a = 2\n")
    assert main(["run.id=a", "run.resume=true", "trainer.max_steps=128"]) == 0
    assert not list(Path("outputs").rglob("*.diff"))
    assert main(["run.id=a", "run.resume=true", "trainer.max_steps=192", "tracking.save_diff=true"]) == 0
    info = find_run("a").info()
    assert (info.command, info.started) == (first.command, first.started)
    assert [word for word in info.overrides if "max_steps=1" in word] == ["trainer.max_steps=192"]
    assert [start.code.changed for start in info.history] == [[], ["game.py"], ["game.py"]]
    assert "+a = 2" in Path(f"outputs/a/code-{info.code.diff_hash}.diff").read_text()


def test_each_run_of_a_multirun_has_its_own_values_even_if_it_fails(monkeypatch):
    monkeypatch.setattr("mlrl.search.runner.ProcessPool", InlinePool)
    words = ["-m", *QUICK, "trainer.init_path=null,missing", "run.id=m"]
    assert main(words) == 1
    group, *runs = (folder.info() for folder in find_runs())
    assert [run.varied for run in runs] == [["trainer.init_path=null"], ["trainer.init_path=missing"]]
    assert [run.overrides for run in runs] == [[*QUICK, *run.varied] for run in runs]
    assert {tuple(each.command) for each in (group, *runs)} == {("mlrl", *words)}


def test_a_unity_run_records_its_builds_fingerprint(monkeypatch):
    monkeypatch.setattr(
        UnitySettings, "build", lambda _, seed, logs=None: ENVIRONMENTS.validate("basic").build(seed)
    )
    path = launcher(Path.cwd(), ["unused"])
    words = [*QUICK[1:], "env=unity", f"env.path={path}"]
    for run, code in (("a", "old"), ("b", "old"), ("c", "newer")):
        write_text(Path("Game_Data/Managed/Assembly-CSharp.dll"), code)
        assert main([*words, f"run.id={run}"]) == 0
    first, same, changed = (folder.info().build for folder in find_runs())
    assert first == same != changed


def test_a_program_records_its_script_and_the_installed_plugins(monkeypatch, tmp_path):
    metadata = tmp_path / "site" / "my_plugin-1.2.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: my-plugin\nVersion: 1.2\n")
    (metadata / "entry_points.txt").write_text("[mlrl.unused]\nmine = my_plugin:Settings\n")
    monkeypatch.syspath_prepend(metadata.parent)
    monkeypatch.setattr(provenance, "_plugin_versions", provenance._plugin_versions.__wrapped__)
    monkeypatch.setattr("sys.argv", ["train.py", "--api-token", "hunter2"])
    with mlrl.Trainer(*QUICK, "run.id=a"):
        info = find_run("a").info()
    assert info.command == ["python", "train.py", "--api-token", "***"]
    assert info.overrides == [*QUICK, "run.id=a"]
    assert info.plugins["my-plugin"] == "1.2"
