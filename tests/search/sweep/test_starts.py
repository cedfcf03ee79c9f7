"""What a sweep tries first, what it may cost, and what it never recommends."""

import math
from pathlib import Path

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from mlrl.config.tuned import TunedFiles
from mlrl.core.settings import flatten
from mlrl.search.sweep.starts import PORTFOLIO
from mlrl.utils.yaml_loading import read
from tests.support.sweeps import RATES, best, summary, sweep

SEARCH_ONLY = "sweep.confirm_seeds=0", "sweep.pruner=none"


def needs_normalizing(config, fraction):
    """A game in pixels, where a little more entropy helps too."""
    return fraction * (100 * config["network"]["normalize"] + math.log(config["trainer"]["beta"]))


def trained(pool, key):
    return [flatten(job.config)[key] for job in pool.jobs]


def test_a_default_sweep_tries_the_recipe_and_the_portfolio_and_then_stays_near_the_best(pool, capsys):
    pool.curve = needs_normalizing
    result = sweep("run.workers=1")
    assert "costs at most 20 runs" in capsys.readouterr().err
    assert (result["verdict"], result["cost_in_runs"], len(pool.jobs)) == ("better", 17, 17)
    own, recipe, *others = (flatten(job.config) for job in pool.jobs[:7])
    assert own["trainer.learning_rate"] == 3e-4 and best()["network"]["normalize"]
    expected = flatten({key: TunedFiles().recipe("ppo")[key] for key in ("trainer", "network")})
    assert all(recipe[key] == value for key, value in expected.items() if key != "trainer.summary_freq")
    portfolio = read(PORTFOLIO)["settings"]
    assert all(entry.items() <= trial.items() for entry, trial in zip(portfolio, others, strict=False))
    leader = max([recipe, *others[:-1]], key=lambda trial: trial["trainer.beta"])
    changed = {key for key, value in others[-1].items() if leader[key] != value} - {"seed", "run.id"}
    assert 1 <= len(changed) <= 2 and "trainer.learning_rate" not in changed


@pytest.mark.slow
def test_a_default_sweep_keeps_its_budget_when_nothing_is_clear_and_a_typed_one_lifts_it(pool):
    pool.curve = lambda config, fraction: config["seed"] % 4 + 0.5 * config["network"]["normalize"]
    result = sweep()
    assert result["verdict"] == "undecided" and 16 < result["cost_in_runs"] <= 20
    assert "sweep.confirm_seeds=10" in result["explanation"]
    result = sweep("run.resume=true", "sweep.confirm_seeds=10", "sweep.finalists=1")
    assert len(result["confirmation"]["baseline"]["values"]) == 10 and result["cost_in_runs"] > 26


def test_a_typed_space_is_never_left_and_optuna_records_no_value_that_was_not_trained(pool):
    enqueue = "sweep.enqueue=[{trainer.learning_rate:0.002}]"
    sweep(RATES, "trainer.buffer_size=1024,2048", enqueue, "sweep.trials=3", *SEARCH_ONLY)
    assert trained(pool, "trainer.learning_rate")[:2] == [3e-4, 0.002]
    assert set(trained(pool, "trainer.buffer_size")[1:]) <= {1024, 2048}
    assert not any(trained(pool, "network.normalize"))
    storage = JournalStorage(JournalFileBackend("outputs/s/study.log"))
    first = optuna.load_study(study_name=None, storage=storage).trials[0]
    assert first.params == {"trainer.learning_rate": 3e-4}
    assert first.user_attrs["parameters"]["trainer.buffer_size"] == 10_240


def test_parallel_workers_keep_the_budget_when_a_finalist_is_dropped(pool):
    pool.curve = lambda config, fraction: -float(config["network"]["normalize"])
    result = sweep("run.workers=4", "sweep.pruner=none")
    assert result["winner"] == "baseline" and result["cost_in_runs"] == len(pool.jobs) <= 20


def test_a_trainer_without_a_portfolio_tries_its_recipe_and_stays_near_it(pool):
    pool.curve = lambda config, fraction: float(config["network"]["normalize"])
    sweep("trainer=dqn", "sweep.trials=3", *SEARCH_ONLY)
    assert trained(pool, "network.normalize") == [False, True, True]


@pytest.mark.parametrize(("seeds", "untrained"), [(0, 0), (1, 0), (0, 9), (5, 9)])
def test_settings_that_took_no_update_never_win(pool, seeds, untrained):
    pool.updates = lambda config: 1000 // config["trainer"]["buffer_size"]
    grid = "trainer.buffer_size=512,2049", "sweep.sampler=grid", f"sweep.confirm_seeds={seeds}"
    pool.curve = lambda config, _: {10_240: untrained, 512: 1, 2049: 2}[config["trainer"]["buffer_size"]]
    result = sweep(*grid)
    assert result["parameters"] == {"trainer.buffer_size": 512} and result["trials"]["pruned"] == 1
    assert "Your settings took no update" in result["explanation"]


def test_a_new_sweep_starts_from_the_best_trials_of_an_earlier_one(pool):
    sweep("trainer.learning_rate=1e-6,5e-4,1e-3,0.5", "sweep.sampler=grid", *SEARCH_ONLY, "run.id=old")
    before = Path("outputs/old/study.log").read_bytes()
    pool.jobs.clear()
    sweep(RATES, "trainer.beta=interval(0,1)", "sweep.start_from=old", "sweep.trials=3", *SEARCH_ONLY)
    assert trained(pool, "trainer.learning_rate") == [3e-4, 1e-3, 5e-4]
    assert trained(pool, "trainer.beta") == [0.005] * 3
    assert Path("outputs/old/study.log").read_bytes() == before
    Path("outputs/old").rename("gone")
    assert sweep("run.resume=true", "sweep.trials=4")["trials"]["complete"] == 4
    assert summary()["winner"] == "trial-1"


def test_enqueued_settings_that_the_budget_leaves_out_are_reported(pool, capsys):
    words = RATES, "trainer.beta=interval(0.1,1)"
    sweep(*words, "sweep.enqueue=[{trainer.learning_rate:0.01}]", "sweep.trials=2", *SEARCH_ONLY)
    assert "enqueued trial" not in capsys.readouterr().err
    sweep("run.resume=true", "sweep.enqueue=[{trainer.learning_rate:0.02}]")
    assert "before 1 enqueued trial. Resume with sweep.trials=3." in capsys.readouterr().err
    sweep("run.resume=true", "sweep.trials=3")
    assert "enqueued trial" not in capsys.readouterr().err
    assert trained(pool, "trainer.learning_rate") == [3e-4, 0.01, 0.02]


def test_a_bad_first_trial_is_blamed_on_the_key_that_gave_it(pool, capsys):
    sweep("trainer.beta=0.1,0.2", "sweep.trials=2", *SEARCH_ONLY, "run.id=old")
    sweep("sweep.start_from=old", "sweep.enqueue=[{trainer.betta:0.1}]", status=2)
    assert "sweep.enqueue: trainer.betta" in capsys.readouterr().err
    sweep("sweep.start_from=old", "trainer=dqn", status=2)
    assert "sweep.start_from: trainer.beta" in capsys.readouterr().err
