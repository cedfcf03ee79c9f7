import io
import random

from mlrl.core.events import CUT_EPISODES, REWARD, SCORE
from mlrl.runs.records import MetricsLine
from mlrl.tracking.entities import MetricsTail, valid_name
from mlrl.tracking.learning_curve import learning_curve
from tests.support.mlflow import start_run, train


def test_any_text_becomes_a_name_that_mlflow_accepts():
    from mlflow.utils.validation import _validate_metric_name

    rng = random.Random(0)
    for length in [0, 1, 2, 3, 5, 8, 400] * 200:
        _validate_metric_name(valid_name("".join(rng.choices("./ /a?=[é球\n:", k=length))))
    assert valid_name("3DBall?team=0/Losses/Value Loss") == "3DBall_team_0/Losses/Value Loss"


def test_the_tail_waits_for_whole_lines_and_starts_over_after_a_rollback():
    folder = start_run("run")
    tail = MetricsTail(folder.metrics_path)

    def steps():
        return [line.step for line in tail.read()]

    assert steps() == []
    whole = train(folder, [10, 20, 30]).metrics_path.read_bytes()
    folder.metrics_path.write_bytes(whole[:-5])
    assert steps() == [10, 20]
    folder.metrics_path.write_bytes(whole)
    assert (steps(), steps()) == ([30], [])
    folder.metrics_path.write_bytes(whole.splitlines(keepends=True)[0])
    train(folder, [21, 31, 41])
    assert steps() == [10, 21, 31, 41]


def test_the_picture_has_a_panel_for_each_behavior_and_keeps_names_as_text():
    names = [r"$\nonsense{$", "Goalie"]
    figure = learning_curve(
        "run", [MetricsLine(behavior=name, step=5, seconds=0, metrics={REWARD: 1.0}) for name in names]
    )
    figure.savefig(io.BytesIO())
    assert [axes.get_title("left") for axes in figure.axes] == [f"run: {name}" for name in names]
    assert learning_curve("run", []) is None


def test_the_picture_marks_evaluations_whose_episodes_were_cut_short():
    lines = [
        MetricsLine(behavior="A", step=5, seconds=0, metrics={SCORE: 1}),
        MetricsLine(behavior="A", step=9, seconds=0, metrics={SCORE: 7, CUT_EPISODES: 2}),
    ]
    _, marks = learning_curve("run", lines).axes[0].lines
    assert (marks.get_label(), marks.get_xydata().tolist()) == ("Episodes cut short", [[9, 7]])
