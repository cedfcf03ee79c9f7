import html
import math
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from mlrl.cli.main import main
from mlrl.report.comparison.compare import compare
from mlrl.report.html.pages import write_comparison, write_sweep_report
from mlrl.report.sweep.record import Candidate, ObjectiveInfo, SweepReport, TrialRecord
from mlrl.report.sweep.verdict import BASELINE, decide_verdict
from mlrl.runs.curves import MetricSeries
from mlrl.runs.lookup import find_runs
from tests.support.browser import open_page
from tests.support.reports import fake_report, fake_run, fake_study
from tests.support.sweeps import FakePool, sweep

MARKUP = '"><b class="leak">x</b></svg></title> & {{ 7 * 7 }} $\\oops$'


@pytest.fixture(scope="module")
def page():
    with open_page() as page:
        yield page


def show(page, write, content):
    """Open the page, and check that it asks for nothing else and has no script."""
    path = Path("page.html").resolve()
    write(content, path)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert requests == [path.as_uri()]
    assert page.locator("script").count() == 0


@pytest.mark.slow
def test_the_report_leads_with_the_verdict_and_lists_the_runs(page):
    report = fake_report(trial_steps=100_000)
    show(page, write_sweep_report, report)
    verdict = page.locator("header, section").first.inner_text()
    for expected in (
        "learning_rate=0.0021 hidden_units=64 is better than your settings",
        "100,000 steps",
        report.command,
    ):
        assert expected in verdict
    page.get_by_text("Confirmation runs").click()
    assert "confirm-trial-17-5" in page.inner_text("#scores")
    assert page.locator("#scores circle").count() == 18
    assert page.locator("#settings .changed").all_inner_texts() == ["0.0021", "0.0009", "64"]
    page.get_by_text("Every trial").click()
    assert page.locator("#trials tbody th").all_inner_texts() == [trial.run for trial in report.trials]
    assert "the loss became NaN" in page.inner_text("#failures")
    assert page.locator("#importance th").first.inner_text() == "trainer.learning_rate"
    assert page.locator("#curves svg").is_visible()
    assert page.locator("#pareto").count() == 0


@pytest.mark.slow
def test_the_report_follows_a_dark_theme(page):
    show(page, write_sweep_report, fake_report(trials=2))
    inks = set()
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        inks.add(page.locator("figure text").first.evaluate("text => getComputedStyle(text).fill"))
    assert len(inks) == 2


@pytest.mark.slow
def test_a_thousand_trials_stay_a_short_page(page):
    report = fake_report(trials=1000, objectives=2)
    show(page, write_sweep_report, report)
    assert page.locator("#trials tbody tr").count() == 1000
    assert page.locator("#pareto tbody tr").count() == len(report.pareto_front())
    assert page.evaluate("document.body.scrollHeight") < 5000
    assert Path("page.html").stat().st_size < 1_000_000


@pytest.mark.slow
def test_markup_in_a_report_stays_text(page):
    candidate = Candidate({MARKUP: MARKUP}, [MARKUP], [MetricSeries([1, 2], [0, 1])])
    report = SweepReport(
        name=MARKUP,
        objectives=[ObjectiveInfo(MARKUP), ObjectiveInfo(MARKUP)],
        confirmation=decide_verdict([1] * 5, {MARKUP: [9] * 5}),
        candidates={BASELINE: candidate, MARKUP: candidate},
        trials=[
            TrialRecord(0, MARKUP, "complete", {MARKUP: MARKUP}, (1, 2)),
            TrialRecord(1, MARKUP, "failed", {MARKUP: [MARKUP]}, reason=MARKUP),
        ],
        command=MARKUP,
        importance={MARKUP: 1},
        curve_metric=MARKUP,
    )
    show(page, write_sweep_report, report)
    assert page.locator(".leak").count() == 0
    assert MARKUP in page.title()
    for part in (
        "command",
        "scores",
        "settings",
        "curves svg",
        "failures",
        "trials",
        "pareto svg",
        "importance",
    ):
        assert MARKUP in page.text_content(f"#{part}")


@pytest.mark.slow
def test_a_comparison_shows_its_runs_and_keeps_markup_as_text(page):
    folders = [
        fake_run(Path("a&lt;b"), 1, 3, network={"name": MARKUP}, behaviors=(MARKUP,)),
        fake_run(Path("second"), 2, 5, network={"name": MARKUP}, behaviors=(MARKUP,)),
        fake_run(Path("third"), 1, 9, network={"name": "mlp"}, behaviors=(MARKUP,)),
        fake_run(Path("broken"), 1, None, summary={"status": "failed", "stop_reason": MARKUP}),
    ]
    show(page, write_comparison, compare(folders))
    assert page.locator(".leak").count() == 0
    assert page.locator("#scores tbody th").all_inner_texts() == ["network=mlp", f"network={MARKUP}"]
    assert "a&lt;b: 3\nsecond: 5" in page.inner_text("#runs")
    assert f"Left out broken: failed ({MARKUP})" in page.inner_text("#runs")
    assert "Too few seeds" in page.inner_text("header")
    assert page.locator("#curves svg").is_visible()


def cut_off(page, selector):
    """The texts of the matching elements that reach past the viewport or spill out of their own boxes."""
    boxes = page.locator(selector).evaluate_all(
        """all => all.map(each => ({
            text: each.textContent,
            box: each.getBoundingClientRect(),
            spills: each instanceof HTMLElement && each.scrollWidth > each.clientWidth + 1,
        }))"""
    )
    assert boxes
    width = page.viewport_size["width"]
    return [
        each["text"]
        for each in boxes
        if each["spills"] or not 0 <= each["box"]["left"] <= each["box"]["right"] <= width
    ]


@pytest.fixture
def phone(page):
    size = page.viewport_size
    page.set_viewport_size({"width": 390, "height": 844})
    yield page
    page.set_viewport_size(size)


@pytest.mark.slow
def test_a_sweeps_answer_fits_a_phone(phone):
    report = fake_report(facts=["3dball", "ppo", "2030-01-02"], command_folder="/a" + "_long_folder" * 9)
    for candidate in report.candidates.values():
        candidate.parameters["behaviors.GoalieWithALongName.reward_signal.curiosity.learning_rate"] = (
            1.234e-05
        )
    show(phone, write_sweep_report, report)
    assert "3dball · ppo · 2030-01-02" in phone.inner_text("#facts")
    assert report.command_folder in phone.inner_text("#verdict")
    assert "Mean gain" in phone.inner_text("#scores thead")
    assert not cut_off(phone, "body, h1, pre, th, td, figure svg, figure text")
    assert phone.locator("#command").bounding_box()["y"] < 844
    assert phone.locator("#curves text").first.bounding_box()["height"] >= 9


@pytest.mark.slow
def test_a_study_fits_a_phone_and_keeps_markup_as_text(phone):
    trainers = {"ppo": [-123456.7, -234567.8, -34567.9], "long_" * 16: [1e-5, 2e-5, 3e-5]}
    scores = {(trainer, game): row for trainer, row in trainers.items() for game in ("Pong", MARKUP)}
    show(phone, write_comparison, compare([fake_study(Path("study"), scores)]))
    assert phone.inner_text("h1").startswith("Across 2 games, trainer=long_")
    assert "each run's best policy" in phone.inner_text("header")
    assert phone.locator("#curves h3").all_inner_texts() == ["Pong", MARKUP]
    assert phone.locator("#curves svg, #profiles svg").count() == 3
    assert phone.locator(".leak").count() == 0
    assert not cut_off(phone, "body, h1, th, td, figure svg, figure text")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"confirmation": decide_verdict([], {}), "candidates": {}, "trials": []}, "not enough evidence"),
        ({"confirmation": decide_verdict([1], {"a": [None]})}, "+ 1 failed"),
        ({"confirmation": decide_verdict([100] * 5, {"a": [100] * 5})}, "Keep your settings"),
        ({"trials": [TrialRecord(0, "trial-0", "failed", {})]}, "No reason was recorded"),
        ({"trials": [TrialRecord(0, "trial-0", "pruned", {}, [math.nan])]}, "1 pruned"),
        (
            {"candidates": {BASELINE: Candidate({}, [], [MetricSeries([5], [1]), MetricSeries([], [])])}},
            "Learning curves",
        ),
    ],
)
def test_a_sparse_sweep_still_has_a_report(fields, expected):
    write_sweep_report(replace(fake_report(trials=3, objectives=2), **fields), Path("report.html"))
    assert expected in Path("report.html").read_text(encoding="utf-8")


def test_the_pareto_front_respects_each_direction():
    values = [(10, 5), (10, 6), (8, 2), (7, 3), (1, 1)]
    trials = [TrialRecord(number, "", "complete", {}, pair) for number, pair in enumerate(values)]
    report = replace(fake_report(trials=0, objectives=2), trials=trials)
    assert [trial.number for trial in report.pareto_front()] == [0, 2, 4]


@pytest.mark.slow
def test_a_sweeps_report_agrees_with_compare_and_its_command_works_where_it_says(monkeypatch):
    FakePool(monkeypatch)
    monkeypatch.setattr("mlrl.search.sweep.results.write_sweep_report", write_sweep_report)
    sweep("trainer.learning_rate=choice(1e-3,1e-6)", "sweep.trials=3")
    text = Path("outputs/s/report.html").read_text("utf-8")
    sentence, folder, command = (
        html.unescape(re.search(f"{start}>([^<]*)", text)[1])
        for start in ("<h1", 'id="folder"', 'id="command"')
    )
    assert sentence == "learning_rate=0.001 is better than your settings"
    assert compare(find_runs("outputs")).answer.sentence == sentence
    assert "basic · ppo · " in text
    monkeypatch.chdir(folder)
    assert main([*shlex.split(command, posix=False)[1:], "--cfg", "job"]) == 0
