import re
from pathlib import Path

import pytest
import yaml

from mlrl.cli.main import main
from mlrl.core.errors import InputError
from mlrl.utils.files import write_text
from tests.support.runs import SMALL, settings_of
from tests.support.sweeps import RATES, FakePool

GLOBAL = "# @package _global_\n"
BOTH = "run: {dir: 'one/${env.name}'}\nsweep: {dir: many/study, subdir: '${hydra.job.num}'}\n"


@pytest.fixture
def configs(capsys):
    def run(*words):
        assert main([*words, "--cfg", "job"]) == 0
        return list(yaml.safe_load_all(capsys.readouterr().out))

    return run


@pytest.fixture
def refusal(capsys):
    def run(*words):
        assert main(words) == 2
        return capsys.readouterr().err.splitlines()[-1]

    return run


def test_a_run_is_saved_in_hydra_run_dir():
    assert main([*SMALL, "trainer.max_steps=100", "seed=3", "hydra.run.dir=my runs/é/seed ${seed}"]) == 0
    assert Path("my runs/é/seed 3/3DBall.onnx").is_file() and not Path("outputs").exists()


def test_a_dated_folder_under_the_root_keeps_the_root():
    run = settings_of("hydra.run.dir=./outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}").run
    assert run.root == "outputs" and re.fullmatch(r"\d{4}-\d\d-\d\d/\d\d-\d\d-\d\d", run.id)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"a.yaml": "hydra:\n" + re.sub("(?m)^(?=.)", "  ", BOTH)}, ["-cn", "a"]),
        ({"experiment/a.yaml": GLOBAL + "hydra:\n" + re.sub("(?m)^(?=.)", "  ", BOTH)}, ["+experiment=a"]),
        ({"a.yaml": "defaults: [{hydra: mine}]", "hydra/mine.yaml": BOTH}, ["-cn", "a"]),
        ({"place/a.yaml": "# @package hydra\n" + BOTH}, ["place=a"]),
    ],
)
def test_the_folders_come_from_a_file(configs, files, words):
    for name, text in files.items():
        write_text(Path("conf", name), text)
    places = [
        (config["run"]["root"], config["run"]["id"])
        for more in ([], ["hydra.run.dir=a/b"], ["-m"], ["-m", "hydra.sweep.dir=a/b"])
        for config in configs(*words, *more)
    ]
    assert places == [("one", "3dball"), ("a", "b"), ("many", "study"), ("a", "b")]


@pytest.mark.parametrize("command", [["-m", "seed=1,2"], ["sweep", RATES, "sweep.trials=2"]])
def test_several_runs_take_hydra_sweep_dir_and_n_jobs(monkeypatch, command):
    pool = FakePool(monkeypatch)
    words = ["hydra.sweep.dir=many/study", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    assert main([*command, "env=basic", "tracking=none", *words]) == 0
    assert pool.size == 2 and Path("many/study/trial-1/config.yaml").is_file()


@pytest.mark.parametrize(("jobs", "workers"), [("", 6), ("n_jobs: -2", 5), ("n_jobs: 3", 3)])
def test_joblib_in_a_file(configs, monkeypatch, jobs, workers):
    monkeypatch.setattr("mlrl.config.hydra_keys.cores", lambda: 6)
    text = f"defaults:\n  - override hydra/launcher: joblib\nhydra: {{launcher: {{{jobs}}}}}\n"
    write_text(Path("conf/a.yaml"), text)
    assert configs("-m", "-cn", "a")[0]["run"]["workers"] == workers


@pytest.mark.parametrize(
    ("word", "equivalent"),
    [
        ("hydra/sweeper=ax", "`mlrl sweep`"),
        ("hydra.sweeper.n_trials=5", "sweep.trials"),
        ("hydra/launcher=submitit_slurm", "run.scheduler"),
        ("hydra.launcher.n_jobs=0", "number of processes"),
        ("hydra.job.chdir=True", "run.root"),
        ("+hydra.job.name=a", "run.id"),
        ("hydra.sweep.subdir=${seed}", "trial-0"),
        ("hydra/job_logging=disabled", "logger"),
        ("~hydra.verbose", "--info"),
        ("hydra.something=1", "--package run"),
    ],
)
@pytest.mark.parametrize("flags", [[], ["-m"], ["sweep"]])
def test_any_other_key_names_the_equivalent(refusal, word, equivalent, flags):
    assert equivalent in refusal(*flags, word)


@pytest.mark.parametrize(
    ("text", "equivalent"),
    [
        ("defaults:\n  - override /hydra/sweeper: nevergrad\n", "`mlrl sweep`"),
        ("hydra: {job: {chdir: true}}", "working directory"),
        ("hydra: {run: {dir: '${hydra.job.name}'}}", "${run.id}"),
        ("hydra: {run: {dir: .}}", "new folder"),
        ("hydra: 3", "--package run"),
    ],
)
def test_so_does_one_in_a_file(refusal, text, equivalent):
    write_text(Path("conf/experiment/a.yaml"), GLOBAL + text)
    message = refusal("+experiment=a")
    assert equivalent in message and "a.yaml" in message


@pytest.mark.parametrize(
    "words",
    ["hydra.sweep.dir=a", "-m hydra.run.dir=a", "hydra/launcher=joblib", "hydra.job.chdir=False"],
)
def test_a_key_with_no_effect_says_so(capsys, words):
    assert main([*words.split(), "--cfg", "job"]) == 0
    assert f"{words.split()[-1].partition('=')[0]} has no effect" in capsys.readouterr().err


def test_the_runs_of_a_multirun_cannot_differ_in_hydra_keys(refusal):
    for name in "ab":
        write_text(Path(f"conf/experiment/{name}.yaml"), GLOBAL + f"hydra: {{sweep: {{dir: {name}}}}}")
    assert "hydra.sweep.dir: must be the same" in refusal("-m", "+experiment=a,b")


def test_the_shipped_study_is_a_multirun_over_games_of_one_length(configs):
    runs = configs("+experiment=classic_control", "seed=1")
    assert len({(run["env"]["id"], run["trainer"]["name"]) for run in runs}) == len(runs) == 6
    assert len({run["trainer"]["max_steps"] for run in runs}) == 1
    (run,) = configs("+experiment=classic_control", "hydra.mode=RUN", "env.id=Acrobot-v1")
    assert run["env"]["id"] == "Acrobot-v1"
    with pytest.raises(InputError, match="mlrl -m"):
        settings_of("+experiment=classic_control")
