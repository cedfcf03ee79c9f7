"""Scores in games whose true scores are known, mostly behind a player that resets as Unity does."""

from dataclasses import replace

import pytest
import torch

from mlrl.cli.main import main
from mlrl.core.events import CUT_EPISODES, REWARD, SCORE, Evaluated, Progressed, Score, Stop, Summary
from mlrl.envs.unity.settings import UnitySettings
from mlrl.runs.folder import RunFolder
from mlrl.runs.lookup import find_run
from mlrl.training.checkpoints.saved_run import SavedRun
from mlrl.training.evaluation.episodes import EvalGame, Evaluation, play_episodes
from mlrl.training.evaluation.evaluator import GameEvaluator
from mlrl.training.evaluation.matches import play_side
from mlrl.training.rollout.actors import RandomPolicy, fixed_mapping
from mlrl.training.run import Run, train
from mlrl.training.self_play import WIN_RATE
from tests.support import toys
from tests.support.players import build
from tests.support.rounds import ENDLESS, Lever, Rounds
from tests.support.runs import SMALL, resume, settings_of, small_run

UNTYPED = [word for word in SMALL if not word.startswith("eval.")]


def unity(folder, game):
    return "env=unity", f"env.path={build(folder, game)}"


def in_process(game, *overrides, listeners=()):
    settings = replace(settings_of(*UNTYPED, "run.id=run", *overrides), env=game)
    return RunFolder(train(settings, listeners).folder)


def logged(run, metric):
    return [line.metrics[metric] for line in run.metrics() if metric in line.metrics]


def only(run):
    (behavior,) = run.summary().behaviors.values()
    return behavior


@pytest.mark.slow
@pytest.mark.parametrize("pause", [False, True])
def test_no_evaluation_counts_a_round_that_outlived_reset(tmp_path, pause):
    run = small_run("run", *unity(tmp_path, Rounds(pause=pause, grouped=pause)), "eval.interval=400")
    assert logged(run, SCORE) == pytest.approx([1] * 5)
    assert (only(run).score, only(run).score_episodes) == (pytest.approx(1), 4)


def test_an_agent_keeps_its_place_while_its_partial_episode_ends(tmp_path):
    """Only the first arena is needed for one episode. The others' shorter rounds must not take its turn."""
    settings = settings_of("eval.episodes=1")
    with UnitySettings(path=str(build(tmp_path, Rounds(lengths=(30, 1, 1))))).build(0) as game:
        mapping = fixed_mapping(RandomPolicy(), game, 0, False)
        costs = [play_episodes(EvalGame(game, settings, 0), mapping).decisions["Rounds"] for _ in range(2)]
    assert costs[1] > costs[0] >= 90


@pytest.mark.slow
@pytest.mark.parametrize("grouped", [False, True])
def test_a_side_that_wins_every_whole_game_has_a_win_rate_of_one(tmp_path, grouped):
    with UnitySettings(path=str(build(tmp_path, Rounds(teams=2, grouped=grouped)))).build(0) as game:
        terms, player = EvalGame(game, settings_of(), 0), fixed_mapping(RandomPolicy(), game, 0, False)
        rates = [play_side(terms, player, player, [0, 1], 0, 4).scores["Rounds"] for _ in range(3)]
    assert [(each.mean, each.episodes) for each in rates] == [(1, 4)] * 3


@pytest.mark.slow
@pytest.mark.parametrize("reset", ["true", "false"])
def test_training_statistics_leave_out_episodes_of_the_last_lesson(tmp_path, reset):
    gate = f"completion_criteria:{{threshold:0.5,min_lesson_length:3,require_reset:{reset}}}"
    lessons = f"curriculum.prize={{lessons:[{{value:1,{gate}}},{{value:5}}]}}"
    game = (*unity(tmp_path, Rounds(pause=True)), "env.eval_player=false")
    received = []
    small_run("run", *game, lessons, "trainer.max_steps=400", listeners=[received.append])
    (returns,) = [event.returns for event in received if isinstance(event, Summary)]
    assert returns == pytest.approx([1] * 3 + [5] * (len(returns) - 3))


def test_a_team_is_not_rated_on_games_that_it_took_over():
    """Every game lasts longer than a team's turn, so the learner never plays a whole one."""
    swaps = "self_play=default", "self_play.team_change=15", "eval.interval=0", "eval.episodes=2"
    run = in_process(Rounds(lengths=(20,), teams=2), *swaps, "trainer.max_steps=200")
    assert only(run).episodes > 5
    assert logged(run, REWARD) == logged(run, WIN_RATE) == []


@pytest.mark.slow
def test_an_endless_game_gets_a_score_that_says_so(tmp_path, capsys):
    game = unity(tmp_path, Rounds(lengths=(ENDLESS,) * 3))
    assert main([*SMALL, *game, "run.id=run", "eval.interval=1000"]) == 0
    run = find_run("run")
    assert logged(run, CUT_EPISODES) == [4, 4]
    assert only(run).score_cut_episodes == only(run).score_episodes == 4
    shown = [line for line in capsys.readouterr().out.splitlines() if "score" in line.lower()]
    assert len(shown) == 3 and all("4 of 4 episodes cut short" in line for line in shown)


@pytest.mark.slow
def test_an_endless_game_with_no_second_copy_gets_a_score(tmp_path):
    run = small_run("run", *unity(tmp_path, Rounds(lengths=(ENDLESS,) * 3)), "env.eval_player=false")
    assert only(run).score_cut_episodes == only(run).score_episodes == 3


@pytest.fixture
def spent(monkeypatch):
    """The decisions of each evaluation."""
    decisions, play = [], GameEvaluator.score

    def counting(*arguments, **options):
        evaluation = play(*arguments, **options)
        decisions.append(sum(evaluation.decisions.values()))
        return evaluation

    monkeypatch.setattr(GameEvaluator, "score", counting)
    return decisions


@pytest.mark.slow
def test_evaluation_of_an_endless_game_keeps_to_its_share(spent):
    in_process(Rounds(lengths=(ENDLESS,) * 4), "eval.max_steps=100", "trainer.max_steps=12000")
    assert len(spent) >= 3 and sum(spent) < 0.2 * 12000


def test_a_short_run_of_an_endless_game_is_evaluated_once(spent):
    run = in_process(Rounds(lengths=(ENDLESS,) * 4), "eval.max_steps=1000")
    assert (spent, only(run).score_episodes) == ([4 * 1001], 4)


def test_long_episodes_are_played_whole_and_in_full_number():
    run = in_process(Rounds(lengths=(300,) * 10), "eval.max_steps=300")
    assert only(run).episodes == 0
    assert [getattr(only(run), key) for key in ("score", "score_episodes", "score_cut_episodes")] == [
        pytest.approx(1),
        20,
        0,
    ]


def test_a_run_with_no_real_step_limit_is_evaluated_and_obeys_stop_score():
    def give_up(event):
        return Stop("too late") if isinstance(event, Summary) and event.step > 20_000 else None

    run = in_process(Rounds(), "trainer.max_steps=1e9", "stop.score=0.9", listeners=[give_up])
    assert (run.summary().stop_reason, only(run).model_is) == ("score", "best")


@pytest.mark.parametrize(("goal", "second"), [("null", 40_050), ("2", 10_650), ("0.9", 8100)])
def test_stop_score_brings_evaluations_forward(monkeypatch, goal, second):
    """Training episodes score 1. An evaluation takes 4,000 decisions, and the first is at step 4,050."""
    monkeypatch.setattr(GameEvaluator, "first_cost", lambda *_: 0)
    monkeypatch.setattr("mlrl.training.evaluation.selection._SHORTEST_GAP", 4000)
    monkeypatch.setattr("mlrl.training.evaluation.selection._SHORTEST_GAP_AT_GOAL", 4000)
    evaluation = Evaluation({"Rounds": Score(0, 0, 20)}, {"Rounds": 3999})
    monkeypatch.setattr(GameEvaluator, "score", lambda *_, **__: evaluation)
    words = "trainer.max_steps=1e9", "trainer.batch_size=256", f"stop.score={goal}", "stop.patience=1"
    assert only(in_process(Rounds(lengths=(10,) * 150), *words)).steps == second


def test_evaluations_that_miss_stop_score_become_rarer(monkeypatch):
    monkeypatch.setattr(GameEvaluator, "score", lambda *_, **__: Evaluation({"Rounds": Score(0, 0, 20)}))
    run = in_process(Rounds(lengths=(10,) * 50), "trainer.max_steps=1e9", "stop.score=0.9", "stop.patience=4")
    steps = [line.step for line in run.metrics() if SCORE in line.metrics]
    assert steps == [1050, 2100, 4150, 8200, 13250]


def test_progress_goes_on_during_an_evaluation(monkeypatch):
    monkeypatch.setattr("mlrl.training.reporter._PROGRESS_SECONDS", 0)
    received = []
    in_process(Rounds(), "trainer.max_steps=50", "stop.minutes=2", listeners=[received.append])
    progress = [event for event in received if isinstance(event, Progressed)]
    assert max(event.evaluation_steps for event in progress) > 13
    assert {event.max_seconds for event in progress} == {120}


@pytest.mark.slow
def test_no_score_is_called_best_where_no_best_model_is_kept(tmp_path):
    received = []
    game = (*unity(tmp_path, Rounds()), "env.eval_player=false")
    small_run("run", *game, "eval.interval=500", listeners=[received.append])
    assert [event.best for event in received if isinstance(event, Evaluated)] == [False] * 3


@pytest.mark.slow
def test_a_lucky_score_does_not_keep_a_better_policy_out(tmp_path, monkeypatch):
    """The first policy is worth 0 and scores 1.2 by luck. The second is worth 1."""
    means = iter([1.2, 1.0, 0.0])
    play = GameEvaluator.score

    def scripted(*arguments, **options):
        return replace(play(*arguments, **options), scores={"Lever": Score(next(means), 1.0, 4)})

    monkeypatch.setattr(GameEvaluator, "score", scripted)
    with Run(settings_of(*SMALL, *unity(tmp_path, Lever()), "eval.interval=100")) as run:
        run.loop.train(lambda: Stop("enough") if any(s > 250 for s in run.state.steps.values()) else None)
        history = run.state.selector.history("Lever")
    assert (history.best, history.best_step) == (1.0, 200)


LEARNS = "trainer.learning_rate=0.01", "eval.interval=1000", "eval.deterministic=true", "run.ship=best"


@pytest.mark.slow
def test_a_resume_keeps_the_best_model_and_scores_it_in_todays_game(tmp_path, monkeypatch):
    """The policy first learns to push. It then trains on where pulling pays, but is scored on pushing."""
    pushing = build(tmp_path, Lever(), name="Push")
    run = small_run("run", "env=unity", f"env.path={pushing}", *LEARNS)
    learnt = only(run).score
    assert learnt > 0.1

    pulling = build(tmp_path, Lever(sign=-1), name="Pull")
    resume("run", f"env.path={pulling}", f"env.eval_path={pushing}", "trainer.max_steps=5000")
    model, before = run.model("Lever").read_bytes(), only(run)
    assert before.score >= learnt and before.model_step < 5000
    resume("run")
    assert run.model("Lever").read_bytes() == model
    assert (only(run).score, only(run).model_step) == (before.score, before.model_step)

    resume("run", "env.eval_path=null")
    assert only(run).model_step == 5000 and only(run).score > -before.score


@pytest.mark.slow
def test_a_resume_after_the_reward_was_edited_goes_past_stop_score_and_ships_the_new_policy(monkeypatch):
    game = "env=gym", f"env.id={toys.__name__}:Edited-v0"
    run = small_run("run", *game, *LEARNS, "stop.score=9")
    assert (run.summary().stop_reason, only(run).score) == ("score", 10)
    monkeypatch.setenv("EDITED", "1")
    resume("run", game[1], "trainer.max_steps=6000")
    assert (only(run).steps, only(run).score) == (6000, 1)


@pytest.mark.slow
def test_training_on_without_a_second_copy_ships_the_latest_and_keeps_the_best(tmp_path):
    run = small_run("run", *unity(tmp_path, Lever()), *LEARNS)
    best, result = run.model("Lever").read_bytes(), only(run)
    resume("run", "env.eval_player=false")
    assert run.model("Lever").read_bytes() == best and only(run) == result

    resume("run", "trainer.max_steps=3000")
    assert (only(run).model_is, run.model("Lever", "-best").read_bytes()) == ("last", best)
    saved = SavedRun.open("run")
    assert all(
        map(torch.equal, saved.policy("Lever").parameters(), saved.policy("Lever", "last").parameters())
    )
