import json
from dataclasses import replace

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

from mlrl.cli.main import main
from mlrl.core.errors import InputError
from mlrl.core.settings import settings
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions, Choice, Steps
from mlrl.envs.base import EnvSettings
from mlrl.envs.builtin.simulation import Outcome, Simulation, SimulationSettings
from mlrl.envs.pettingzoo import PettingZooEnvironment
from mlrl.runs.folder import RunFolder
from mlrl.training.checkpoints.saved_run import SavedRun
from mlrl.training.evaluation.episodes import EvalGame
from mlrl.training.evaluation.matches import match_results, play_matches, round_robin
from mlrl.training.rollout.actors import load_policy
from mlrl.training.rollout.collector import ActorAssignment
from mlrl.training.run import Run, train
from mlrl.training.self_play import ELO, LATEST, WIN_RATE, expected_result
from tests.support.runs import SMALL, settings_of, small_run

LEAGUE = ("self_play.save_steps=200", "self_play.swap_steps=100", "self_play.team_change=400")
SOCCER = ("env=soccer", "env.agents=48", "eval.interval=0", *LEAGUE)


class HighCard(Simulation):
    """Each of two players names 0, 1 or 2, and the higher wins. Team 0 wins a tie."""

    behavior, teams = "HighCard", (0, 1)
    spec = BehaviorSpec((Sensor((1,)),), ActionSpec(branches=(3,)))

    def allocate(self):
        pass

    def begin(self, arenas):
        pass

    def advance(self, actions):
        first, second = actions.discrete.reshape(-1, 2).T
        return Outcome(
            np.outer(np.where(first >= second, 1, -1), [1, -1]).ravel(), np.ones(self.agents, bool)
        )

    def observe(self):
        return (np.ones((self.agents, 1), np.float32),)

    def draw(self, pen):
        pass


@settings
class HighCardSettings(SimulationSettings):
    task = HighCard
    name: str = "high_card"


class Always:
    memory_size = 0

    def __init__(self, card):
        self.card = card

    def actor(self, behavior, specs, rng, deterministic):
        return self

    def act(self, obs, action_mask, memory):
        return Choice(Actions(memory, np.full((len(memory), 1), self.card)), memory, {})


def high_card(*overrides, game=None):
    chosen = settings_of(*SMALL, "env=soccer", "trainer.learning_rate=2e-2", "eval.interval=500", *overrides)
    return replace(chosen, env=game or HighCardSettings(agents=40), curriculum={})


def logged(folder, metric):
    return [line.metrics[metric] for line in RunFolder(folder).metrics() if metric in line.metrics]


def test_elo_expects_ten_wins_to_one_from_400_points():
    assert expected_result(1600, 1200) == pytest.approx(10 / 11) and expected_result(5, 5) == 0.5


def test_the_last_reward_and_group_reward_decide_a_game_and_a_time_limit_is_a_draw():
    endings = Steps.of(
        np.arange(4), (), reward=[1, 1, 0, 1], group_reward=[0, -2, 0, 0], truncated=[0, 0, 0, 1]
    )
    assert match_results(endings).tolist() == [1, 0, 0.5, 0.5]


@pytest.mark.parametrize(("cards", "rate"), [([0], 1), ([1], 0.5), ([2], 0), ([0, 0, 1, 2], 0.625)])
def test_a_win_rate_takes_both_sides_and_every_opponent_equally(cards, rate):
    game = EvalGame(HighCardSettings().build(0), high_card("eval.episodes=16"), 0)
    player = ActorAssignment(Always(1))
    score = play_matches(game, lambda *_: player, list(map(Always, cards))).scores["HighCard"]
    assert (score.mean, score.episodes, score.kind) == (rate, 16, "win_rate")


def test_a_round_robin_gives_each_player_its_share_of_the_games(monkeypatch):
    players = {"middle": Always(1), "low": Always(0), "high": Always(2)}
    monkeypatch.setattr("mlrl.training.evaluation.matches.load_opponents", lambda *arguments: players)
    rates = round_robin(list(players), high_card())
    assert {run: rate.mean for run, rate in rates.items()} == {"low": 0, "middle": 0.5, "high": 1}


def test_one_team_learns_at_a_time_against_a_window_of_snapshots():
    turns, opponents = [], set()
    chosen = high_card(*LEAGUE, "self_play.window=3", "self_play.play_against_latest_model_ratio=0")
    with Run(chosen) as run:
        league = run.state.league
        for _ in range(60):
            run.loop.step()
            experience = run.state.trainers["HighCard"].algorithm.experience
            assert set(experience["team"][experience.newest(20)]) == {league.learning}
            turns.append(league.learning)
            opponents |= {slot.opponent for slot in league.slots.values()}
    assert turns == [0] * 20 + [1] * 20 + [0] * 20 and run.state.steps == {"HighCard": 1200}
    assert list(league.pools["HighCard"].snapshots) == ["<step 600>", "<step 800>", "<step 1000>"]
    assert LATEST not in opponents and len(opponents) > 4


def test_a_snapshot_stays_as_it_was_while_the_learner_moves_on():
    with Run(high_card("self_play.save_steps=10000", "self_play.play_against_latest_model_ratio=0")) as run:
        run.loop.train()
    pool, state = run.state.league.pools["HighCard"], run.state.league.slots["HighCard", 1].opponent_actor
    old, new = pool.weights("<step 0>"), pool.weights(LATEST)
    assert all((value == old[key]).all() for key, value in state.policy.state_dict().items())
    assert any((value != old[key]).any() for key, value in new.items())
    assert pool.ratings[LATEST] > 1300 and pool.ratings[LATEST] + pool.ratings["<step 0>"] == pytest.approx(
        2400
    )


def test_with_no_opponents_the_latest_policy_ships_scored_against_random_play():
    """A 2 always wins for team 0, and for team 1 against two cards of three."""
    ended = train(high_card(*LEAGUE, "eval.episodes=400", "eval.deterministic=true"))
    result = ended.summary["behaviors"]["HighCard"]
    assert (result["model_is"], result["score_kind"], result["score_against"]) == (
        "last",
        "win_rate",
        ["random"],
    )
    assert result["score"] == pytest.approx(5 / 6, abs=0.06)
    assert logged(ended.folder, ELO) and logged(ended.folder, WIN_RATE)


@pytest.mark.slow
def test_runs_checkpoints_and_models_serve_as_opponents_and_pick_the_best(capsys):
    earlier = small_run("earlier", *SOCCER, "trainer.max_steps=300")
    names = ["earlier", str(next(earlier.checkpoints.glob("*.pt"))), str(earlier.model("Soccer"))]
    listed = json.dumps(names)
    external = (f"self_play.opponents={listed}", "self_play.play_against_latest_model_ratio=0")
    run = small_run("run", *SOCCER, *external, f"eval.opponents={listed}", "eval.interval=1500")
    result = run.summary().behaviors["Soccer"]
    assert (result.model_is, result.score_against) == ("best", names)
    assert SavedRun.open("run").state["league"]["pools"]["Soccer"]["ratings"].keys() > set(names)

    capsys.readouterr()
    assert main(["eval", "run", "eval.opponents=[random]", "--episodes", "6", "--json"]) == 0
    score = json.loads(capsys.readouterr().out)["behaviors"]["Soccer"]
    assert (score["kind"], score["episodes"]) == ("win_rate", 6)


@pytest.mark.parametrize("key", ["eval.opponents", "self_play.opponents"])
def test_an_opponent_that_is_missing_or_does_not_fit_is_refused_before_training(key):
    with pytest.raises(InputError, match=f"{key}: .*nobody"):
        small_run("run", *SOCCER, f"{key}=[nobody]")
    small_run("ball", "trainer.max_steps=50", "eval.interval=0")
    with pytest.raises(InputError, match="ball was trained with"):
        Run(settings_of(*SMALL, *SOCCER, f"{key}=[ball]")).loop.step()


def test_a_game_with_one_team_is_told_so(caplog):
    small_run("run", *LEAGUE, "trainer.max_steps=600", "eval.interval=0")
    assert "self_play does nothing" in caplog.text
    with pytest.raises(InputError, match="nobody to oppose"):
        settings_of("eval.opponents=[random]")


@pytest.mark.parametrize(
    ("measure", "low", "high"),
    [("group_reward", -2, 2), (ELO, 1000, 1500), (WIN_RATE, -1, 1.1), ("Evaluation/Score", -1, 1.1)],
)
def test_a_lesson_waits_for_group_reward_elo_or_a_win_rate(measure, low, high):
    def lessons(name, threshold):
        gate = f"{{measure: '{measure}', threshold: {threshold}}}"
        course = (
            f"curriculum.ball_touch={{lessons: [{{value: 1, completion_criteria: {gate}}}, {{value: 0}}]}}"
        )
        short = ("env.agents=8", "trainer.max_steps=500", "eval.interval=300", "eval.max_steps=2")
        return small_run(name, *SOCCER, course, *short).summary().lessons

    assert (lessons("low", low), lessons("high", high)) == ({"ball_touch": 1}, {"ball_touch": 0})


class Penalty(ParallelEnv):
    """The striker aims at one of three places, and the keeper covers one of the first two."""

    possible_agents = ("striker", "keeper")

    def observation_space(self, agent):
        return Box(0, 1, (1,))

    def action_space(self, agent):
        return Discrete(3 if agent == "striker" else 2)

    def reset(self, seed=None, options=None):
        self.agents = self.possible_agents
        return dict.fromkeys(self.agents, (1,)), {}

    def step(self, actions):
        self.agents, goal = (), 1 if actions["striker"] != actions["keeper"] else -1
        return {}, {"striker": goal, "keeper": -goal}, dict.fromkeys(actions, True), {}, {}


@settings
class PenaltySettings(EnvSettings):
    name: str = "penalty"

    def build(self, seed, logs=None):
        return PettingZooEnvironment(Penalty, "penalty", 20, seed, teams={"keeper": 1})


def test_asymmetric_teams_take_turns_and_each_is_rated_and_scored():
    scoring = ("eval.interval=0", "eval.episodes=100", "eval.deterministic=true")
    ended = train(high_card(*LEAGUE, *scoring, game=PenaltySettings()))
    striker, keeper = (ended.summary["behaviors"][name] for name in ("striker", "keeper"))
    assert striker["steps"] == keeper["steps"] == 2000 and striker["score"] > 0.9 > 0.5 > keeper["score"]
    pools = SavedRun.open(ended.folder).state["league"]["pools"]
    assert pools["striker"]["ratings"][LATEST] > 1200 > pools["keeper"]["ratings"][LATEST]


def test_either_side_s_model_brings_the_other_s_along():
    def duel(*overrides):
        return train(high_card("eval.interval=0", "trainer.max_steps=40", *overrides, game=PenaltySettings()))

    folder = duel(*LEAGUE).folder
    assert duel(*LEAGUE, f"self_play.opponents=['{folder / 'keeper.onnx'}']").status == "finished"

    saved, rng = SavedRun.open(folder), np.random.default_rng(0)
    specs = {"Team": saved.spec("striker"), "Team2": saved.spec("keeper")}
    (folder / "striker.onnx").rename(folder / "Team.onnx")
    player = load_policy(str((folder / "keeper.onnx").rename(folder / "Team2-best.onnx")))
    only_third = np.array([[False, False, True]])
    choice = player.actor("Team", specs, rng, True).act(
        [np.ones((1, 1), np.float32)], only_third, np.ones((1, 0))
    )
    assert choice.actions.discrete.tolist() == [[2]]
