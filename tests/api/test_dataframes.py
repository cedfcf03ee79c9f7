import pytest

import mlrl
from mlrl.core.events import REWARD, SCORE
from tests.support.mlflow import end_run, start_run, train


@pytest.mark.slow
def test_runs_and_metrics_join_on_the_path(caplog):
    start_run("outputs/m", kind="multirun")
    for number in range(2):
        run = start_run(f"outputs/m/trial-{number}", seed=number, env={"args": ["--token", "hunter2"]})
        end_run(train(run, [10, 20]), score=float(number)).append_metrics("Ball", 20, 1.0, {SCORE: 5.0})
    start_run("outputs/damaged").metrics_path.write_text("{\n")

    runs = mlrl.load_runs()
    assert list(runs.id) == ["damaged", "m/trial-0", "m/trial-1"]
    assert runs.groupby("trainer.learning_rate").score.mean().to_dict() == {0.001: 0.5}
    assert runs.started.dt.year.min() > 2020
    assert "hunter2" not in runs.to_csv()

    metrics = mlrl.load_metrics().merge(runs[["path", "seed"]])
    assert metrics[["seed", "step", REWARD]].to_numpy().tolist() == [
        [s, t, t] for s in (0, 1) for t in (10, 20)
    ]
    assert list(metrics[SCORE].isna()) == [True, False] * 2
    assert "is damaged" in caplog.text
    assert set(mlrl.load_metrics("m", where="seed=1").id) == {"m/trial-1"}
    assert set(mlrl.load_metrics(runs[runs.seed == 0].path).seconds) == {0.01, 1.0}
    assert mlrl.load_metrics(runs[runs.seed == 9].path).empty


def test_no_runs_give_empty_frames_with_their_columns():
    assert mlrl.load_runs().score.empty
    assert mlrl.load_metrics().step.empty
