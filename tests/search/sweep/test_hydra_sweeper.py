from pathlib import Path

import pytest
import yaml

from mlrl.cli.main import main
from mlrl.config.compose import Request
from mlrl.search.sweep.plan import make_plan
from mlrl.utils.files import write_text
from tests.support.sweeps import RATES, summary

OPTUNA = "hydra/sweeper=optuna"
BASIC = ["env=basic", "tracking=none", "run.id=s", "sweep.confirm_seeds=0"]
EXPERIMENT = """\
# @package _global_
defaults:
  - override /hydra/sweeper: optuna
hydra:
  mode: MULTIRUN
  sweeper:
    _target_: hydra_plugins.hydra_optuna_sweeper.optuna_sweeper.OptunaSweeper
    storage: null
    study_name: null
    n_jobs: 2
    direction: maximize
    n_trials: 5
    sampler: {_target_: optuna.samplers.RandomSampler, seed: 1234}
    params:
      trainer.learning_rate: tag(log, interval(1e-5, 1e-1))
      +trainer.beta: 0.02
      trainer.batch_size: 32, 64
"""


def plan(sweeper, *words, defaults=""):
    text = f"defaults: [{{override hydra/sweeper: optuna}}, {defaults}]\nhydra: {{sweeper: {sweeper}}}"
    write_text(Path("conf/a.yaml"), text)
    return make_plan([], Request(("env=basic", *words), Path("conf"), "a"))


@pytest.mark.slow
def test_a_config_for_the_plugin_runs_as_a_sweep(pool, unity_files):
    folder = unity_files.parent / "known-faults"
    assert main(["-m", "-cd", str(folder), "-cn", "hydra_sweeper", *BASIC]) == 0
    tried = [job.config["trainer"]["lambd"] for job in pool.jobs]
    assert len(set(tried)) == sum(summary()["trials"].values()) == 4
    assert all(0.9 <= value <= 0.99 for value in tried[1:])


@pytest.mark.slow
@pytest.mark.parametrize("command", [[], ["sweep"]])
def test_an_experiment_with_every_usual_key(pool, capsys, command):
    write_text(Path("conf/search/optuna.yaml"), EXPERIMENT)
    assert main([*command, "+search=optuna", *BASIC]) == 0
    assert pool.size == 2 and len(pool.jobs) == 5
    assert {job.config["trainer"]["beta"] for job in pool.jobs} == {0.02}
    assert {job.config["trainer"]["batch_size"] for job in pool.jobs[1:]} <= {32, 64}
    log = capsys.readouterr().err
    assert "Sampler: random" in log and log.count("has no effect") == log.count("sampler.seed") == 1


def test_all_of_it_can_be_typed(pool):
    words = ["hydra.sweeper.n_trials=3", "hydra.sweeper.direction=minimize", "sweep.objective=seconds"]
    assert main(["-m", OPTUNA, RATES, *words, *BASIC]) == 0
    assert len(pool.jobs) == 3 and summary()["objective"] == ["seconds"]


@pytest.mark.parametrize("section", ["search_space", "params"])
@pytest.mark.parametrize(
    ("key", "entry", "values"),
    [
        ("beta", "{type: float, low: 0, high: 1}", "0.0 to 1.0"),
        ("beta", "{type: float, low: 1e-4, high: 0.1, log: true}", "0.0001 to 0.1, log scale"),
        ("beta", "{type: float, low: 0.1, high: 0.3, step: 0.1}", "0.1 to 0.3 in steps of 0.1"),
        ("num_epoch", "{type: int, low: 2, high: 8, step: null}", "2 to 8 in steps of 1"),
        ("num_epoch", "{type: int, low: 2, high: 8, step: 3}", "2 to 8 in steps of 3"),
        ("num_epoch", "{type: int, low: 1, high: 9, log: true}", "1 to 9 in steps of 1, log scale"),
        ("beta_schedule", "{type: categorical, choices: [linear, constant]}", "choice(linear, constant)"),
        ("num_epoch", "'range(2, 8)'", "2 to 8 in steps of 1"),
        ("num_epoch", "'range(2, 9, step=2)'", "2 to 8 in steps of 2"),
        ("beta", "'range(0, 0.3, 0.1)'", "0.0 to 0.3 in steps of 0.1"),
    ],
)
def test_a_space_has_the_values_that_the_plugin_gives_it(section, key, entry, values):
    space = plan(f"{{{section}: {{trainer.{key}: {entry}}}}}").space
    assert space.as_data() == {f"trainer.{key}": values}


def test_a_grid_leaves_out_the_end_of_a_range_as_the_plugin_does():
    grid = "{override hydra/sweeper/sampler: grid}"
    planned = plan("{params: {trainer.num_epoch: 'range(2, 5)'}}", defaults=grid)
    assert planned.sweep.sampler == "grid" and len(planned.space.grid(10)) == 3


def test_typed_keys_take_precedence():
    sweeper = "{n_trials: 9, n_jobs: 4, params: {trainer.beta: '0.1,0.2', trainer.lambd: '0.8,0.9'}}"
    planned = plan(sweeper, "sweep.trials=3", "trainer.beta=0.5", "hydra.launcher.n_jobs=3")
    assert (planned.sweep.trials, planned.run.workers, planned.base.trainer.beta) == (3, 3, 0.5)
    assert list(planned.space.as_data()) == ["trainer.lambd"]


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("direction=minimize", "add an objective that fits it"),
        ("direction=[maximize,minimize]", "[score,seconds]"),
        ("direction=up", "should be maximize or minimize"),
        ("n_trials=0", "hydra.sweeper.n_trials=0"),
        ("n_trails=3", "Did you mean 'n_trials'?"),
        ("n_jobs=two", "number of processes"),
        ("sampler._target_=my.Own", "Choose from: cmaes"),
        ("custom_search_space=my.space", "cannot run code"),
        ("search_space.trainer.beta.type=float", "hydra.sweeper.search_space.trainer.beta.low"),
        ("search_space.trainer.beta.type=real", "'int', 'float' or 'categorical'"),
    ],
)
def test_bad_input_names_its_key_and_leaves_no_folder(capsys, word, message):
    assert main(["-m", OPTUNA, RATES, f"hydra.sweeper.{word}", *BASIC]) == 2
    assert message in capsys.readouterr().err and not Path("outputs").exists()


@pytest.mark.parametrize(("mode", "beta", "warnings"), [("RUN", 0.005, 1), ("MULTIRUN", 0.02, 0)])
def test_cfg_prints_one_run(capsys, mode, beta, warnings):
    write_text(Path("conf/search/optuna.yaml"), EXPERIMENT)
    assert main(["+search=optuna", f"hydra.mode={mode}", "tuned=none", "--cfg", "job"]) == 0
    printed = capsys.readouterr()
    assert yaml.safe_load(printed.out)["trainer"]["beta"] == beta
    assert printed.err.count("Add -m for a sweep") == printed.err.count("warning") == warnings
