"""Whole sweeps, on synthetic learning curves."""

import json
import signal
from pathlib import Path

import numpy as np
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from mlrl.cli.main import main
from mlrl.core.errors import StorageError
from mlrl.mlagents.config import load
from tests.support.sweeps import RATES, best, finished_runs, peaked, summary, sweep

LOW = "trainer.learning_rate=1e-7"


@pytest.fixture(autouse=True)
def _space(_own_folder_and_logger):
    Path("rates.yaml").write_text(f"overrides: [{LOW}]\ntrials: 12\nspace:\n  {RATES.replace('=', ': ')}\n")


def counted(result):
    return result["trials"]["complete"] + result["trials"]["pruned"]


@pytest.mark.slow
def test_a_rate_far_too_low_is_beaten_on_seeds_that_the_search_never_saw(pool, capsys):
    result = sweep("rates.yaml", "sweep.trials=20", "sweep.trial_steps=800", "run.workers=3")
    assert result["verdict"] == "better" and counted(result) == 20 and result["trials"]["pruned"] > 5
    assert pool.jobs[0].config["trainer"]["learning_rate"] == 1e-7
    searched, confirmed = ({j.config["seed"] for j in jobs} for jobs in (pool.jobs[:20], pool.jobs[20:]))
    assert len(searched) == 20 and len(confirmed) == 5 and not searched & confirmed
    winner = result["winner"]
    finals = [
        summary(f"s/confirm-{winner}-{seed}")["behaviors"]["Basic"]["score"] for seed in sorted(confirmed)
    ]
    assert result["confirmation"][winner]["scores"] == finals
    assert 3e-4 < best()["trainer"]["learning_rate"] < 3e-3
    assert (best()["trainer"]["max_steps"], best()["run"]["id"], best()["run"]["workers"]) == (
        500_000,
        None,
        1,
    )
    out = capsys.readouterr().out
    assert "Expected to take" in out and "holds for runs of 800 steps" in out
    study = optuna.load_study(
        study_name=None, storage=JournalStorage(JournalFileBackend("outputs/s/study.log"))
    )
    assert len(study.trials) == 20 and study.trials[0].params == {"trainer.learning_rate": 1e-7}


def test_settings_that_are_already_best_stay(pool):
    result = sweep("rates.yaml", "trainer.learning_rate=1e-3", "sweep.margin=5")
    assert (result["verdict"], result["winner"]) == ("no_better", "baseline")
    assert best()["trainer"]["learning_rate"] == 1e-3


@pytest.mark.parametrize("seeds", [0, 4])
def test_under_five_seeds_nothing_is_decided(pool, seeds):
    assert sweep("rates.yaml", f"sweep.confirm_seeds={seeds}")["verdict"] == "undecided"
    assert best()["trainer"]["learning_rate"] > 1e-5


@pytest.mark.slow
@pytest.mark.parametrize(
    "choice", ["sampler=random", "sampler=cmaes", "sampler=gp", "pruner=median", "pruner=hyperband"]
)
def test_every_sampler_and_pruner_searches_a_conditional_space(pool, choice):
    Path("rates.yaml").write_text(
        Path("rates.yaml").read_text() + "  trainer.beta: interval(0, 1)\n  network: mlp,lstm\n"
        "  network=lstm:\n    network.memory.memory_size: range(8, 64, 8)\n"
    )
    result = sweep("rates.yaml", f"sweep.{choice}", "sweep.confirm_seeds=0", "sweep.trials=11")
    assert counted(result) == 11 and result["trials"]["failed"] == 0
    memories = [job.config["network"]["memory"] for job in pool.jobs]
    assert None in memories and all(memory["memory_size"] < 64 for memory in memories if memory)
    assert 1e-4 < best()["trainer"]["learning_rate"] < 1e-2


def test_a_grid_tries_each_point_once(pool):
    grid = ["trainer.learning_rate=3e-4,1e-3", "trainer.num_epoch=range(2, 5)", "sweep.sampler=grid"]
    assert sweep(*grid, "sweep.confirm_seeds=0", "run.workers=2")["trials"]["complete"] == 6
    points = [
        (job.config["trainer"]["learning_rate"], job.config["trainer"]["num_epoch"]) for job in pool.jobs
    ]
    assert sorted(points) == [(rate, epochs) for rate in (3e-4, 1e-3) for epochs in (2, 3, 4)]


@pytest.mark.parametrize("objective", ["steps_to_target", "'min:Losses/Value Loss'"])
def test_an_objective_can_be_minimized(pool, objective):
    assert sweep("rates.yaml", f"sweep.objective={objective}", "sweep.target=40")["verdict"] == "better"
    assert 1e-4 < best()["trainer"]["learning_rate"] < 1e-2


def test_two_objectives_give_a_pareto_front(pool):
    result = sweep("rates.yaml", "sweep.objective=[score,'Losses/Value Loss']", "sweep.confirm_seeds=0")
    assert len(result["pareto_front"]) == result["trials"]["complete"] == 12  # One is minus the other.


def test_a_misspelled_metric_stops_at_the_first_trial(pool, capsys):
    sweep("rates.yaml", "sweep.objective='Losses/Value Los'", status=2)
    assert "Did you mean 'Losses/Value Loss'" in capsys.readouterr().err and len(pool.jobs) == 1


def test_failed_and_nan_trials_are_recorded_and_do_not_use_the_budget(pool):
    def curve(config, fraction):
        if config["seed"] == 2:
            raise RuntimeError("the game crashed")
        return np.nan if config["seed"] == 0 else peaked(config, fraction)

    pool.curve = curve
    result = sweep("rates.yaml")
    assert (counted(result), result["trials"]["failed"], result["verdict"]) == (12, 2, "better")
    assert summary("s/trial-2")["error"] == "the game crashed"


@pytest.mark.slow
def test_when_the_first_trials_all_fail_the_sweep_says_why_and_can_be_resumed(pool, capsys):
    def crash(config, fraction):
        raise RuntimeError("no licence")

    pool.curve = crash
    assert sweep("rates.yaml", status=1)["trials"] == {"complete": 0, "pruned": 0, "failed": 5}
    assert "5 of them: no licence" in capsys.readouterr().err
    pool.curve = peaked
    assert counted(sweep("rates.yaml", "run.resume=true")) == 12


@pytest.mark.slow
def test_a_sweep_fails_if_only_the_users_own_settings_run(pool, capsys):
    def curve(config, fraction):
        if config["seed"]:
            raise RuntimeError("unexpected keyword argument")
        return peaked(config, fraction)

    pool.curve = curve
    assert sweep("rates.yaml", status=1)["trials"] == {"complete": 1, "pruned": 0, "failed": 25}
    assert "25 of them: unexpected keyword argument" in capsys.readouterr().err
    sweep("trainer.beta=0.1,0.2", "sweep.sampler=grid", "run.id=grid", status=1)
    assert "the first 2 trials after yours all failed" in capsys.readouterr().err
    pool.curve = peaked
    assert counted(sweep("run.resume=true")) == 12


def test_a_trial_whose_worker_dies_gets_one_more_try(pool):
    deaths = ["trial-1", "trial-3", "trial-3"]
    pool.dies = lambda job: job.name in deaths and not deaths.remove(job.name)
    result = sweep("rates.yaml", "sweep.confirm_seeds=0")
    assert (counted(result), result["trials"]["failed"]) == (12, 1)
    assert summary("s/trial-1")["status"] == "finished" and summary("s/trial-3")["status"] == "failed"


@pytest.mark.slow
@pytest.mark.parametrize("seed", [5, 1_000_002])
def test_after_ctrl_c_the_same_command_finishes_the_budget_and_leaves_finished_runs_alone(pool, seed):
    def curve(config, fraction):
        if config["seed"] == seed:
            pool.curve = peaked
            signal.raise_signal(signal.SIGINT)
        return peaked(config, fraction)

    pool.curve = curve
    command = ["sweep", "rates.yaml", "env=basic", "tracking=none", "run.workers=2"]
    assert main(command) == 130
    (name,) = (path.name for path in Path("outputs").glob("sweep-*"))
    assert summary(name)["status"] == "interrupted"
    before, begun = finished_runs(name), {job.name: job.config for job in pool.jobs}
    with Path("outputs", name, "study.log").open("a") as journal:
        journal.write('{"op_code":4,"wor')
    assert main([*command, "run.resume=true"]) == 0
    assert counted(summary(name)) == 12 and summary(name)["verdict"] == "better"
    assert before.items() < finished_runs(name).items() and len(finished_runs(name)) == 12 + 10
    assert all(begun.get(job.name, job.config) == job.config for job in pool.jobs)


def test_a_finished_sweep_runs_nothing_again_but_takes_a_larger_budget(pool, capsys):
    first = sweep("rates.yaml")
    pool.jobs.clear()
    assert sweep("rates.yaml", "run.resume=true")["confirmation"] == first["confirmation"] and not pool.jobs
    assert counted(sweep("rates.yaml", "run.resume=true", "sweep.trials=15")) == 15
    assert "Search: 12 of 15 done, 12 earlier" in capsys.readouterr().out


def test_a_resume_refuses_other_settings_and_a_newer_format(pool, capsys):
    sweep("rates.yaml", "sweep.trials=2", "sweep.confirm_seeds=0")
    before = summary()
    for words, message in [
        (
            ["run.resume=true", "trainer.learning_rate=interval(0, 1)"],
            "sweep.space.trainer.learning_rate was",
        ),
        (["run.resume=true", "trainer.beta=0.5"], "trainer.beta was 0.005 and is now 0.5"),
        (["run.resume=true", "sweep.objective=auc"], "sweep.objective"),
        ([], "run.resume=true"),
    ]:
        assert sweep("rates.yaml", *words, status=2) == before
        assert message in capsys.readouterr().err
    info_path = Path("outputs/s/run.json")
    info = json.loads(info_path.read_text())
    info_path.write_text(json.dumps(info | {"format": 2}))
    sweep("rates.yaml", "run.resume=true", status=2)
    assert "run format 2, from a newer mlrl" in capsys.readouterr().err
    info_path.write_text(json.dumps(info))
    assert counted(sweep("rates.yaml", "run.force=true", "sweep.trials=1")) == 1
    assert list(finished_runs()) == ["trial-0"]


@pytest.mark.parametrize("minutes", [5, 2.5])
def test_a_time_budget_includes_the_confirmation(pool, minutes):
    result = sweep(RATES, f"sweep.minutes={minutes}")
    assert 0.65 * 60 * minutes < pool.now <= 60 * minutes and result["stop_reason"] == "minutes"
    assert [len(entry["values"]) for entry in result["confirmation"].values()] == [5, 5]


@pytest.mark.parametrize("minutes", [0.05, 0.7])
def test_a_time_budget_too_short_for_a_verdict_still_holds(pool, minutes):
    assert sweep(RATES, f"sweep.minutes={minutes}")["verdict"] == "undecided"
    assert pool.now <= 60 * minutes


def test_a_sweep_from_an_mlagents_config_writes_its_winner_back(pool, capsys):
    behavior = "{trainer_type: ppo, max_steps: 8000, hyperparameters: {learning_rate: 1.0e-7, beta: 0.02}}"
    text = f"behaviors: {{Basic: {behavior}}}\ncheckpoint_settings: {{run_id: mine, force: true}}\n"
    Path("Basic.yaml").write_text(text)
    assert main(["sweep", "Basic.yaml"]) == 2
    assert "Unity Editor" in capsys.readouterr().err
    result = sweep("Basic.yaml", "rates.yaml", "trainer.normalize_advantage=false")
    assert result["verdict"] == "better" and pool.jobs[0].config["trainer"]["beta"] == 0.02
    assert "--set trainer.normalize_advantage=false" in capsys.readouterr().out
    expected = load(Path("Basic.yaml")).data
    rate = result["parameters"]["trainer.learning_rate"]
    expected["behaviors"]["Basic"]["hyperparameters"]["learning_rate"] = rate
    expected["checkpoint_settings"]["force"] = False
    assert load(Path("outputs/s/best.mlagents.yaml")).data == expected


def test_a_full_disk_ends_the_sweep_and_fails_no_trial(pool, capsys):
    words = [RATES, "sweep.trials=3", "sweep.pruner=none", "sweep.finalists=1", "sweep.confirm_seeds=1"]

    def fills_up(config, fraction):
        if "confirm" in config["run"]["id"]:
            raise StorageError("step-1.pt cannot be written.")
        return peaked(config, fraction)

    pool.curve = fills_up
    assert sweep(*words, status=1)["status"] == "failed"
    assert "step-1.pt cannot be written. Then add run.resume=true" in capsys.readouterr().err
    pool.curve = peaked
    result = sweep(*words, "run.resume=true")
    assert [each["failed"] for each in result["confirmation"].values()] == [0, 0]


def test_a_moved_sweep_resumes_and_compares(pool):
    words = ["rates.yaml", "sweep.pruner=none", "sweep.confirm_seeds=0"]
    sweep(*words, "sweep.trials=2")
    Path("outputs").rename("moved")
    sweep(*words, "sweep.trials=3", "run.root=moved", "run.resume=true")
    assert [job.name for job in pool.jobs] == ["trial-0", "trial-1", "trial-2"]
    assert main(["compare", "moved/s"]) == 0 and not Path("outputs").exists()


def test_a_resume_that_is_interrupted_before_it_trains_keeps_the_verdict(pool):
    words = [RATES, "sweep.confirm_seeds=0"]
    sweep(*words, "sweep.trials=2")
    records = [Path("outputs/s", name) for name in ("summary.json", "config.yaml", "best.yaml")]
    before = [path.read_bytes() for path in records]

    def interrupt(config, fraction):
        raise KeyboardInterrupt

    pool.curve = interrupt
    sweep(*words, "sweep.trials=4", "run.resume=true", status=130)
    assert [path.read_bytes() for path in records] == before
