import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mlrl.cli.main import main
from mlrl.core.events import CUT_EPISODES, REWARD, SCORE
from mlrl.runs.records import RunSummary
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


@pytest.mark.slow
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


def test_takes_a_root_or_a_glob_and_skips_what_is_not_a_run(grid, compare, capsys):
    fake_run(Path("outputs/week 1/lone"), 9, 50, trainer={"name": "sac"})
    fake_run(Path("outputs/future"), 1, 1).info_path.write_text('{"format": 99}')
    Path("outputs/notes").mkdir()
    Path("outputs/notes/run.json").write_text('{"of": "another program"}')
    Path("outputs/mlflow.db").touch()
    for place in ("outputs", "outputs/*"):
        result = compare(place)
        assert [group["runs"][0]["name"] for group in result["groups"]] == ["grid/90-0", "grid/10-0", "lone"]
        assert [run["name"] for run in result["left_out"]] == ["future"]
    assert outline(compare("outputs/grid/90-*")) == [("all runs", 5, 92)]
    assert main(["compare", "outputs/notes"]) == 2
    assert "there is no run in outputs/notes" in capsys.readouterr().err


def test_a_stopped_run_counts_with_its_latest_evaluation_and_is_marked(compare, capsys):
    stopped = {"summary": {"status": "interrupted"}, "result": {"score": None, "steps": 12_345}}
    fake_run(Path("a"), 1, 80, **stopped).append_metrics("Ball", 500, 1, {SCORE: 30})
    early = fake_run(Path("b"), 2, 0, **stopped)
    early.metrics_path.unlink()
    early.append_metrics("Ball", 100, 1, {REWARD: 4})
    runs = compare("a", "b")["groups"][0]["runs"]
    assert [(run["status"], run["steps"], run["score"], run["source"]) for run in runs] == [
        ("interrupted", 12_345, 30, "evaluation"),
        ("interrupted", 12_345, 4, "training"),
    ]
    assert main(["compare", "a"]) == 0
    assert "all runs: a (stopped at 12,345 steps)" in capsys.readouterr().out

    fake_run(Path("c"), 3, 0.9, kind="win_rate")
    assert compare("b", "c")["left_out"] == [{"name": "b", "reason": "stopped before it had a win_rate"}]


def test_compares_last_policies_without_picking_lucky_evaluations(compare, capsys):
    fake_run(Path("collapsed"), 1, 10, result={"score": 90.0, "model_step": 200})
    fake_run(Path("still_best"), 2, 20, result={"score": 18.0})
    fake_run(Path("hit_target"), 3, 99, result={"score": 30.0}, summary={"stop_reason": "score"})
    fake_run(
        Path("shipped"), 4, 1, result={"score": 40.0, "model_is": "last", "best_model": "Ball-best.onnx"}
    )
    fake_run(Path("unknown"), 5, 50, result={"steps": 999})

    def scores(*options):
        result = compare(".", *options)
        return {run["name"]: run["score"] for run in result["groups"][0]["runs"]}, result["left_out"]

    last, left_out = scores("--policy", "last")
    assert last == {"collapsed": 10, "still_best": 20, "hit_target": 30, "shipped": 40}
    assert "last policy was never evaluated" in left_out[0]["reason"]
    best, left_out = scores("--policy", "best")
    assert best == {"collapsed": 90, "still_best": 18, "hit_target": 30, "unknown": 50}
    assert "run.ship=last" in left_out[0]["reason"]
    assert main(["compare", "."]) == 0
    assert (
        "best policy, played on new episodes. For shipped, of the run's last policy"
        in capsys.readouterr().out
    )


def test_labels_hold_only_what_the_user_varied(compare):
    for name, rate, typed in (("a", 0.1, "1e-1"), ("b", 0.1, "0.1"), ("c", 0.2, None)):
        overrides = [
            f"run.id={name}",
            "eval.episodes=3",
            *([f"trainer.learning_rate={typed}"] if typed else []),
        ]
        trainer = {"name": "ppo", "learning_rate": rate, "max_steps": int(1000 * rate)}
        fake_run(
            Path(name), ord(name), rate, trainer=trainer, eval={"episodes": 3}, info={"overrides": overrides}
        )
    result = compare("a", "b", "c")
    assert outline(result) == [("learning_rate=0.2", 1, 0.2), ("learning_rate=0.1", 2, 0.1)]
    assert result["warnings"][1].endswith("more than trainer.learning_rate: also in trainer.max_steps.")


def test_labels_an_older_multirun_by_its_combinations(compare):
    parent = fake_parent(Path("old"), "multirun")
    parent.write_info(kind="multirun", combinations=["curriculum='a b=c' seed=1", "curriculum=none seed=1"])
    parent.write_config({"fixed": {"env": "basic"}, "run": {"id": "old"}})
    fake_run(parent.path / "trial-0", 1, 2, curriculum={"gravity": 3})
    fake_run(parent.path / "trial-1", 1, 1, curriculum={})
    assert outline(compare("old")) == [("curriculum='a b=c'", 1, 2), ("curriculum=none", 1, 1)]


def test_labels_hold_no_secret(capsys):
    for token in ("hunter-one", "hunter-two"):
        env, overrides = {"name": "gym", "id": "A", "kwargs": {"token": token}}, ["env.kwargs.token=***"]
        fake_run(Path(token[-3:]), 1, 1, env=env, info={"overrides": overrides})
    assert main(["compare", "one", "two", "--html", "page.html"]) == 0
    text = capsys.readouterr().out + Path("page.html").read_text("utf-8")
    assert "token=*** (2)" in text
    assert "hunter" not in text


def test_says_when_runs_played_different_builds_or_code(compare):
    code = {"commit": "c" * 40}
    fake_run(Path("a"), 1, 1, info={"build": "a" * 16, "code": code})
    fake_run(Path("b"), 2, 2, info={"build": "b" * 16, "code": code})
    fake_run(Path("c"), 3, 3, info={"build": "b" * 16, "code": code | {"diff_hash": "d" * 16}})
    fake_run(Path("old"), 4, 4)
    fake_run(Path("resumed"), 5, 5, info={"build": "2", "history": [{"build": "1"}, {"build": "2"}]})
    result = compare("a", "b")
    assert outline(result) == [("build=bbbbbbbb", 1, 2), ("build=aaaaaaaa", 1, 1)]
    assert result["warnings"][1:] == [
        "These runs played different builds of Ball: bbbbbbbb (b); aaaaaaaa (a)."
    ]
    assert compare("b", "c")["warnings"][1:] == [
        "These runs used different code: commit cccccccc (b); commit cccccccc with changes dddddddd (c)."
    ]
    assert compare("a", "old")["warnings"][1:] == []
    assert "different builds" in compare("resumed")["warnings"][1]
    for seed in (1, 2):
        fake_run(Path(f"v{seed}"), seed, 1, info={"plugins": {"mine": f"{seed}.0"}})
    assert "different versions of mine: 1.0 (v1); 2.0 (v2)" in compare("v1", "v2")["warnings"][1]


def test_a_seed_repeated_with_another_result_is_its_own_group(compare):
    fake_run(Path("before"), 1, 3)
    fake_run(Path("after"), 1, 8)
    assert compare("before", "after")["answer"] == "run=after leads, but is not proven"


def test_a_lead_is_not_proven_while_the_leaders_runs_fail(grid, compare):
    assert compare("grid")["answer"] == "learning_rate=0.001 is better than learning_rate=0.0003"
    trainer = {"name": "ppo", "learning_rate": 0.001}
    fake_run(grid / "crashed", 9, None, summary={"status": "failed"}, trainer=trainer, env={"name": "unity"})
    assert compare("grid")["answer"] == "learning_rate=0.001 leads, but is not proven"


def test_a_sweeps_runs_get_the_verdict_of_its_report(compare):
    """Both solve the game, so only the sweep's objective, which counts speed, tells them apart."""
    sweep = fake_parent(Path("outputs/sweep"), "sweep")
    rates = {"baseline": 0.0003, "trial-1": 0.003}
    for label, rate in rates.items():
        for seed in range(6):
            trainer = {"name": "ppo", "learning_rate": rate}
            fake_run(sweep.path / f"confirm-{label}-{seed}", seed, 100 - seed, trainer=trainer)
    candidates = {label: {"parameters": {"trainer.learning_rate": rate}} for label, rate in rates.items()}
    verdict = {"verdict": "better", "winner": "trial-1", "explanation": "", "objective": ["auc"]}
    sweep.write_summary(RunSummary(status="finished", confirmation=candidates, **verdict))
    for place in ("sweep", "outputs", "outputs/sweep/confirm-*"):
        result = compare(place)
        assert (result["answer"], result["warnings"]) == (
            "learning_rate=0.003 is better than your settings",
            [],
        )
    assert compare("outputs/sweep/confirm-*-0")["answer"].endswith("are tied")
