import pytest

from mlrl.core.errors import NonFiniteError
from mlrl.core.events import Summary
from mlrl.runs.folder import RunFolder
from mlrl.training.diagnosis import monitor
from tests.support.faulty import walk
from tests.support.mlagents import learn, summary
from tests.support.runs import interrupt_at, resume, same_weights, small_run


@pytest.fixture(autouse=True)
def _early_checks(monkeypatch):
    for name, step in (("_FIRST_CHECK", 600), ("_LAST_CHECK", 1600), ("_PATIENCE", 1800)):
        monkeypatch.setattr(monitor, name, step)


def ids(folder):
    return [finding.id for finding in folder.summary().findings]


def test_a_healthy_game_gets_no_warning(caplog):
    assert ids(small_run("a", *walk())) == []
    assert "(Walk-v0)" not in caplog.text


def test_a_blind_agent_is_reported_early_and_once_across_a_resume(caplog):
    folder = small_run("a", *walk("blind"), listeners=[interrupt_at(700)])
    assert folder.summary().behaviors["Walk-v0"].steps < 1000
    assert ids(folder) == ["constant_observations"]
    assert ids(resume("a")) == ["constant_observations"]
    assert caplog.text.count("constant_observations (Walk-v0)") == 1


@pytest.mark.slow
def test_the_checks_leave_the_weights_unchanged(monkeypatch):
    checked = small_run("a", *walk("fixed_start"))
    assert ids(checked) == ["identical_starts"]
    monkeypatch.setattr(monitor.GameMonitor, "observe", lambda self, step: None)
    assert same_weights(checked, small_run("b", *walk("fixed_start")))


def test_a_run_that_ends_before_the_last_check_is_judged_at_its_end(monkeypatch):
    monkeypatch.setattr(monitor, "_LAST_CHECK", 20_000)
    (finding,) = small_run("a", *walk("unpaid")).summary().findings
    assert (finding.id, finding.severity, finding.behavior) == ("no_reward", "error", "Walk-v0")


@pytest.mark.slow
def test_no_reward_is_withdrawn_when_a_reward_arrives(caplog):
    assert ids(small_run("a", *walk("paid_late"), "trainer.max_steps=4000")) == []
    assert "no_reward (Walk-v0)" in caplog.text
    assert "has now found a reward" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("copies", "steps", "due"),
    [(1, 2000, 1600), (1, 8000, 2000), (2, 3000, 2400)],
    ids=["a short run", "a long run waits", "many agents wait for 1,100 decisions each"],
)
def test_endless_episodes_are_reported_as_early_as_the_run_allows(caplog, copies, steps, due):
    reported = {}

    def note(event):
        if isinstance(event, Summary):
            reported[event.step] = "endless_episodes" in caplog.text

    overrides = f"env.num_envs={copies}", f"trainer.max_steps={steps}"
    folder = small_run("a", *walk("endless"), *overrides, listeners=[note, interrupt_at(2500)])
    assert ids(folder) == ["endless_episodes"]
    assert min(step for step, warned in reported.items() if warned) == due


@pytest.mark.slow
def test_a_warm_start_is_only_checked_for_faults_that_no_policy_explains():
    small_run("a", *walk(), "trainer.max_steps=300")
    assert ids(small_run("b", *walk("fixed_start"), "run.init_from=a")) == []
    assert ids(small_run("c", *walk("stale"), "run.init_from=a")) == ["stale_observations"]


def test_a_nan_from_the_game_is_a_finding_of_the_failed_run(tmp_path):
    with pytest.raises(NonFiniteError):
        small_run("a", *walk("nan"))
    assert ids(RunFolder(tmp_path / "outputs/a")) == ["not_finite"]


def test_mlrl_learn_warns_too(capsys):
    overrides = [word for each in walk("blind") for word in ("--set", each)]
    config = "default_settings: {max_steps: 800, hyperparameters: {batch_size: 64, buffer_size: 512}}"
    assert learn("", *overrides, config=config, game=None) == 0
    assert [finding["id"] for finding in summary()["findings"]] == ["constant_observations"]
    assert capsys.readouterr().err.count("warning: constant_observations") == 1
