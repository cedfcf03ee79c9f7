from mlrl.cli.display import run
from mlrl.cli.display.run import RunConsole
from mlrl.core.events import GROUP_REWARD, REWARD, Progressed, Summary


def test_the_progress_line_has_group_reward_and_a_time_left_that_respects_stop_minutes(capsys):
    console = RunConsole(str)
    console(Progressed("A", 0, 10**9, 0.0, None, max_seconds=120))
    console(Summary("A", 1000, 20.0, {REWARD: 0.25, GROUP_REWARD: 1.0}))
    assert capsys.readouterr().out == "A  step 1,000  reward 1.25  50 steps/s  0:01:40 left\n"


def test_a_long_evaluation_shows_its_progress(capsys, monkeypatch):
    clock = iter([0, 1, 6, 6, 7])
    monkeypatch.setattr(run, "monotonic", lambda: next(clock))
    console = RunConsole(str)
    for steps in (100, 2000, 2500):
        console(Progressed("A", 756, 15000, 1.0, None, evaluation_steps=steps))
    assert capsys.readouterr().out == "A  step 756  evaluating, 2,000 game steps so far\n"


def test_long_episodes_show_what_they_have_earned_so_far(capsys):
    RunConsole(str)(Summary("A", 1000, 20.0, {}, unfinished_reward=12.5))
    assert capsys.readouterr().out == "A  step 1,000  reward 12.5 so far in unfinished episodes\n"
