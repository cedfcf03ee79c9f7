import subprocess
import sys

import numpy as np
import pytest

from mlrl.cli.main import main
from mlrl.report.html import run_page
from mlrl.report.html.line_chart import line_chart, ticks
from mlrl.report.html.run_page import changed_settings, write_run_report
from mlrl.runs.curves import MetricSeries
from mlrl.runs.lookup import find_run
from tests.support.browser import open_page
from tests.support.histories import FLAT, RISING, stored_run
from tests.support.runs import SMALL, Killed, kill_at, resume, settings_of


def page_of(folder, *overrides):
    write_run_report(folder, settings_of("tuned=none", *overrides))
    return folder.report_path.read_text("utf-8")


@pytest.mark.slow
def test_a_run_ends_with_its_report_and_says_that_it_did_not_learn(capsys):
    assert main([*SMALL, "run.id=run", "trainer.learning_rate=1e-9"]) == 0
    out, report = capsys.readouterr().out, find_run("run").report_path
    assert "no better than the untrained policy" in out and f"Report: {report}" in out
    text = report.read_text("utf-8")
    assert all(part in text for part in ("3DBall scores", "no_better_than_random", "3DBall.onnx", "Entropy"))

    with pytest.raises(Killed):
        resume("run", "trainer.max_steps=4000", listeners=[kill_at(0)])
    assert not report.exists(), "it described the run before the resume"


def test_the_better_of_two_models_is_the_one_for_unity(capsys):
    falling = ("eval.interval=250", "trainer.learning_rate=0.3", "run.ship=last")
    assert main([*SMALL, *falling, "run.id=run"]) == 0
    run = find_run("run")
    assert f"Unity:  Copy {run.model('3DBall', '-best')} into" in capsys.readouterr().out
    assert "Take <code>3DBall-best.onnx</code>" in run.report_path.read_text("utf-8")


def test_a_report_that_fails_costs_nothing_else(monkeypatch, capsys):
    monkeypatch.setattr(run_page, "write_page", lambda *_, **__: 1 / 0)
    assert main([*SMALL, "run.id=run", "trainer.max_steps=300"]) == 0
    out, err = capsys.readouterr()
    assert find_run("run").model("3DBall").exists() and "Report:" not in out and "has no report" in err


def test_settings_are_compared_with_the_defaults_of_the_chosen_trainer():
    settings = settings_of("tuned=none", "trainer=sac", "trainer.tau=0.5", "env=basic", "run.id=a")
    assert changed_settings(settings) == {
        "trainer.name": ("sac", ""),
        "trainer.tau": ("0.5", "0.005"),
        "env.name": ("basic", ""),
    }


def test_secrets_stay_out_and_text_stays_text():
    args = "env.args=['--token','hunter22','<i>']"
    run = stored_run(
        RISING,
        behaviors=["<script>"],
        config={"env": {"name": "unity", "args": ["--token", "hunter22"]}},
        summary={"status": "failed", "error": "<b>hunter22 was refused"},
    )
    text = page_of(run, "env=unity", args, "tracking.uri=https://me:swordfish@localhost")
    assert "--token" in text and "&lt;script&gt;" in text
    assert not any(part in text for part in ("hunter22", "swordfish", "<script>", "<b>", "<i>"))


def test_a_report_needs_no_slow_library():
    slow = "{'matplotlib', 'scipy', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", f"import sys, {run_page.__name__}; assert not {slow}"], check=True)


def test_a_chart_is_laid_out_in_percentages():
    chart = line_chart("Reward", {"a": MetricSeries(np.array([0.0, 500]), np.array([0.0, 100]))}, end=1000)
    assert chart.lines["a"] == [(0, 94.64), (50, 5.36)]  # The values run from -6 to 106.
    assert chart.x_ticks[-2:] == [(80, "800"), (100, "1k")]
    assert ticks(-6, 106) == [0, 50, 100]


def test_a_long_constant_curve_is_thinned():
    chart = line_chart("Reward", {"a": MetricSeries(np.arange(1e5), np.zeros(100_000))}, end=100_000)
    assert len(chart.lines["a"]) == 250 and {y for _, y in chart.lines["a"]} == {50}


@pytest.mark.slow
def test_the_page_fits_a_phone_and_loads_nothing():
    run = stored_run(FLAT, behaviors=["A" * 60])
    page_of(run, "env=unity", f"env.path={'folder/' * 20}Game")
    with open_page(width=390) as page:
        page.goto(run.report_path.absolute().as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 390 and not page.blocked
