import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mlrl.cli.main import main
from mlrl.core.events import CUT_EPISODES, REWARD, SCORE
from tests.support.reports import fake_parent, fake_run


@pytest.fixture
def compare(capsys):
    def run(*arguments):
        assert main(["compare", *arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)

    return run


@pytest.fixture
def grid():
    path = fake_parent(Path("outputs/grid"), "multirun").path
    for rate, base in ((0.0003, 10), (0.001, 90)):
        for seed in range(5):
            trainer = {"name": "ppo", "learning_rate": rate}
            incidental = {"tuned": seed, "tracking": {"uri": seed}, "env": {"name": "unity", "port": seed}}
            fake_run(path / f"{base}-{seed}", seed, base + seed, trainer=trainer, **incidental)
    return path


def outline(result):
    return [(group["label"], group["seeds"], group["iqm"]) for group in result["groups"]]


def test_groups_a_multirun_by_what_differs(grid, compare):
    result = compare("grid")
    assert outline(result) == [("learning_rate=0.001", 5, 92), ("learning_rate=0.0003", 5, 12)]
    top = result["groups"][0]
    assert 89 < top["low"] < 91
    assert 93 < top["high"] < 95
    assert top["settings"] == {"trainer.learning_rate": 0.001}
    assert result["improvements"] == [
        {"label": top["label"], "over": "learning_rate=0.0003", "probability": 1}
    ]
    assert result["warnings"] == result["left_out"] == []


def test_counts_no_folder_or_seed_twice(grid, compare):
    shutil.copytree(grid / "90-0", "copy")
    result = compare("grid", str(grid.resolve()), str(grid / "90-1"), "copy")
    assert [group["seeds"] for group in result["groups"]] == [5, 5]
    assert result["left_out"] == [{"name": "copy", "reason": "same settings, seed and score as grid/90-0"}]


def test_says_what_it_left_out(grid, compare):
    fake_run(grid / "crashed", 5, None, summary={"status": "failed", "stop_reason": "NaN loss"})
    fake_run(grid / "stopped", 6, None, summary={"status": "interrupted"}).metrics_path.unlink()
    fake_run(grid / "killed", 7, 50).summary_path.unlink()
    fake_run(grid / "damaged", 8, 50).summary_path.write_text("{")
    fake_run(grid / "unscored", 9, math.nan)
    result = compare("grid")
    reasons = {run["name"]: run["reason"] for run in result["left_out"]}
    assert reasons["crashed"] == "failed (NaN loss)"
    assert reasons["stopped"] == "stopped before it had a score"
    assert reasons["killed"].startswith("unfinished")
    assert "summary.json is damaged" in reasons["damaged"]
    assert reasons["unscored"].startswith("has no score")
    assert [group["seeds"] for group in result["groups"]] == [5, 5]
    assert "1 run failed" in result["warnings"][0]


def test_one_seed_is_too_few_and_still_strict_json(compare):
    fake_run(Path("a"), 1, 3, stop={"score": math.inf})
    fake_run(Path("b"), 1, 4, stop={"score": 5})
    result = compare("a", "b")
    assert [(group["low"], group["high"]) for group in result["groups"]] == [(None, None)] * 2
    assert "Too few seeds to tell" in result["warnings"][0]


def test_warns_when_the_top_two_overlap(compare):
    path = fake_parent(Path("close"), "multirun").path
    for seed in range(10):
        fake_run(path / str(seed), seed, seed, network={"num_layers": seed % 2})
    assert "overlap" in compare("close")["warnings"][0]


def test_a_sweeps_trials_are_not_pooled_with_its_confirmation(compare):
    path = fake_parent(Path("sweep"), "sweep").path
    winner = {"name": "ppo", "learning_rate": 0.01}
    fake_run(path / "trial-1", 0, 999, trainer=winner)
    fake_run(path / "trial-2", 0, None, summary={"stop_reason": "pruned"})
    unconfirmed = compare("sweep")
    assert outline(unconfirmed) == [("all runs", 1, 999)]
    assert unconfirmed["left_out"] == [{"name": "trial-2", "reason": "pruned"}]
    assert any("luck" in warning and "trials" in warning for warning in unconfirmed["warnings"])

    for seed in (11, 12):
        fake_run(path / f"confirm-baseline-{seed}", seed, 5)
        fake_run(path / f"confirm-trial-1-{seed}", seed, 50, trainer=winner)
    result = compare("sweep")
    assert outline(result) == [("trial-1", 2, 50), ("baseline", 2, 5)]
    assert [run["name"] for run in result["left_out"]] == ["trial-1", "trial-2"]


def test_says_which_scores_had_episodes_cut_short(compare, capsys):
    fake_run(Path("whole"), 1, 50, trainer={"name": "sac"})
    fake_run(Path("a"), 1, 7)
    fake_run(Path("b"), 2, 7, cut=4).append_metrics("Ball", 400, 1, {SCORE: 7, CUT_EPISODES: 4})
    result = compare("whole", "a", "b")
    assert [run["cut_episodes"] for group in result["groups"] for run in group["runs"]] == [0, 0, 4]
    for metric, warned in (([], True), (["--metric", SCORE], True), (["--metric", REWARD], False)):
        assert ("cut short in b," in compare("whole", "a", "b", *metric)["warnings"][-1]) == warned

    assert main(["compare", "whole", "a", "b", "--html", "page.html"]) == 0
    assert "trainer=ppo: 7 (4 of 20 episodes cut short)" in capsys.readouterr().out
    assert Path("page.html").read_text("utf-8").count("(4 of 20 episodes cut short)") == 1


def test_picks_a_behavior(compare):
    fake_run(Path("a"), 1, 3, behaviors=("Goalie", "Striker"))
    assert "This is Goalie alone" in compare("a")["warnings"][-1]
    assert compare("a", "--behavior", "Striker")["groups"][0]["iqm"] == 1003


def test_compares_a_logged_metric_across_score_kinds(compare):
    fake_run(Path("a"), 1, 8)
    fake_run(Path("b"), 2, 4, kind="win_rate").append_metrics("Ball", 500, 1, {REWARD: math.nan})
    assert outline(compare("a", "b", "--metric", REWARD)) == [("all runs", 2, 3)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a", "rate"], "is a return and that of rate is a win_rate"),
        (["a", "--behavior", "ball"], "Did you mean 'Ball'?"),
        (["a", "--metric", "Environment/Reward"], f"Did you mean '{REWARD}'?"),
        (["missing"], "not an mlrl run"),
        (["empty"], "no run to compare"),
        (["a", "--html", "a"], "is a folder"),
        ([], "RUN"),
    ],
)
def test_bad_input(arguments, message, capsys):
    fake_run(Path("a"), 1, 3)
    fake_run(Path("rate"), 2, 0.5, kind="win_rate")
    fake_parent(Path("empty"), "multirun")
    assert main(["compare", *arguments]) == 2
    output = capsys.readouterr()
    assert message in output.err
    assert not output.out


def test_the_console_shows_users_text_as_it_is(capsys):
    fake_run(Path("a"), 1, 3, network={"name": "[bold]x[/red]\x1b[2J"}, env={"name": "[/b]:smile:"})
    fake_run(Path("b"), 1, 4, network={"name": "y"}, env={"name": "[/b]:smile:"})
    fake_run(Path("[red]c"), 1, None, summary={"status": "failed", "stop_reason": "[/oops]"})
    assert main(["compare", "a", "b", "[red]c"]) == 0
    text = capsys.readouterr().out
    for expected in (
        "network=[bold]x[/red] [2J",
        "[/b]:smile: | ppo",
        "Left out [red]c: failed ([/oops])",
        "Too few seeds",
    ):
        assert expected in text


def test_the_console_spells_out_what_a_label_leaves_out(capsys):
    for size in (1, 2):
        fake_run(Path(str(size)), 1, 3, network=dict.fromkeys("abcd", size))
    assert main(["compare", "1", "2"]) == 0
    assert "network.a=2 network.b=2 network.c=2 network.d=2" in capsys.readouterr().out


def test_writes_a_page_beside_json_without_torch(grid):
    script = (
        "import sys; from mlrl.cli.main import main;"
        "sys.exit(main(['compare', 'grid', '--json', '--html', 'pages/a.html']) or 'torch' in sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert len(json.loads(output)["groups"]) == 2
    assert "Learning curves" in Path("pages/a.html").read_text(encoding="utf-8")


def test_runs_that_start_from_other_weights_are_another_group(compare):
    for seed in range(2):
        fake_run(Path(f"outputs/scratch{seed}"), seed, 10)
        fake_run(Path(f"outputs/taught{seed}"), seed, 90, run={"init_from": "teacher"})
    result = compare("scratch0", "scratch1", "taught0", "taught1")
    assert outline(result) == [("init_from=teacher", 2, 90), ("init_from=none", 2, 10)]
