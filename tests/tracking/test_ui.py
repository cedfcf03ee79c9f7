import json
import socket
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import psutil
import pytest

from mlrl.cli.main import main
from mlrl.runs.records import RunSummary
from tests.support.browser import open_page
from tests.support.mlflow import end_run, runs, start_run, train, ui, with_store

MARKUP = '<b class="leak">x</b>'


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A sweep of two trials and a lone run, behind `mlrl ui`."""
    root = with_store(tmp_path_factory.mktemp("outputs"))
    sweep = start_run(root / "search", kind="sweep")
    for name, rate in (("trial-0", 0.001), ("trial-1", 0.002)):
        trial = start_run(sweep.path / name, trainer={"learning_rate": rate}, env={"name": MARKUP + name})
        end_run(train(trial, range(10, 40, 10), reward=lambda step, rate=rate: 1000 * step * rate))
    sweep.write_summary(RunSummary(status="finished"))
    end_run(train(start_run(root / "a&lt;b"), [10, 20]))
    assert main(["sync", str(sweep.path)]) == main(["sync", str(root / "a&lt;b")]) == 0
    with ui(root) as (process, link), open_page(height=2000) as page:
        yield root, process, link, page


@pytest.mark.slow
def test_the_printed_link_shows_the_runs_and_only_loopback_is_used(served):
    _, process, link, page = served
    page.goto(link)
    page.get_by_text("search", exact=True).wait_for()
    page.get_by_text("a&lt;b", exact=True).wait_for()
    assert not page.blocked
    assert {each.laddr.ip for each in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}


@pytest.mark.slow
def test_the_compare_view_lines_up_trials_and_keeps_markup_as_text(served):
    root, _, link, page = served
    trials = [runs(root)[name].info for name in ("trial-0", "trial-1")]
    query = {
        "runs": json.dumps([trial.run_id for trial in trials]),
        "experiments": json.dumps([trials[0].experiment_id]),
    }
    page.goto(f"http://{urlsplit(link).netloc}/#/compare-runs?{urlencode(query)}")

    def row(name):
        return page.locator("tr", has=page.get_by_text(name, exact=True)).inner_text().split()

    assert row("Run Name:")[-2:] == ["trial-0", "trial-1"]
    assert row("trainer.learning_rate") == ["trainer.learning_rate", "0.001", "0.002"]
    assert " ".join(row("env.name")) == f"env.name {MARKUP}trial-0 {MARKUP}trial-1"
    assert page.locator(".leak").count() == 0


def test_a_port_in_use_is_named(capsys):
    with_store()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["ui", "--port", str(port)]) == 2
    assert f"cannot listen on port {port}" in capsys.readouterr().err


def test_a_missing_or_damaged_store_is_named(capsys):
    assert main(["ui"]) == 2
    assert "there is no mlflow.db in outputs or results" in capsys.readouterr().err
    Path("mlflow.db").write_text("not a database, " * 100)
    assert main(["ui", "--root", ".", "--port", "0"]) == 2
    assert "mlflow.db cannot be opened" in capsys.readouterr().err
