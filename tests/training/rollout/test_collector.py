"""The array path against a slow, per-agent reading of the same games."""

import numpy as np
import pytest

from mlrl.core.errors import NonFiniteError
from mlrl.envs.base import Frame
from mlrl.experience.returns import generalized_advantages
from mlrl.experience.store import NO_ROW, Experience
from mlrl.experience.windows import split_into_windows
from mlrl.training.rollout.collector import ActorAssignment, Collector
from tests.support.chaos import SPEC, Chaos, Echo

GAMMA, LAMBDA, HORIZON = 0.9, 0.8, 4


def value(number):
    return np.sin(np.float64(number))


def slow_advantages(episodes, learnt):
    """By observation, for each transition not in `learnt`."""
    advantages = {}
    for episode in episodes:
        following = 0.0
        for time in reversed(range(len(episode.rewards))):
            here, there = episode.obs[time : time + 2]
            if here in learnt:
                break
            dead = episode.end == "terminated" and there == episode.obs[-1]
            delta = episode.rewards[time] + GAMMA * (0 if dead else value(there)) - value(here)
            following = delta + GAMMA * LAMBDA * (0 if (time + 1) % HORIZON == 0 else following)
            advantages[here] = following
    return advantages


def fast_advantages(experience):
    numbers = experience["obs_0"][:, 0]
    advantages = generalized_advantages(
        experience["reward"],
        value(numbers),
        experience["next"],
        experience["terminated"],
        gamma=GAMMA,
        lambd=LAMBDA,
        last=(experience["age"] + 1) % HORIZON == 0,
    )
    return {int(numbers[row]): advantages[row] for row in experience.transitions()}


@pytest.mark.parametrize("seed", range(25))
def test_advantages_equal_a_per_agent_loop_through_resets_and_updates(seed):
    rng, game, experience = np.random.default_rng(seed), Chaos(seed), Experience(SPEC, 4, memory_size=1)
    assignment = ActorAssignment(Echo(), experience)
    collector, learnt = Collector(game, lambda *_: assignment), set()
    for _ in range(150):
        collector.step()
        if rng.random() < 0.03:
            collector.reset()
        if rng.random() < 0.1:
            expected = slow_advantages(game.episodes, learnt)
            assert fast_advantages(experience) == pytest.approx(expected, abs=1e-9)
            assert experience.transition_count == len(expected)
            learnt |= expected.keys()
            experience.drop_closed()
    assert len(learnt) > 50


@pytest.mark.parametrize("seed", range(10))
def test_episode_totals_and_memory_equal_a_per_agent_count(seed):
    game, experience = Chaos(seed), Experience(SPEC, memory_size=1)
    assignment = ActorAssignment(Echo(), experience)
    collector = Collector(game, lambda *_: assignment)
    ended = [played.ended for _ in range(150) for played in collector.step().teams if played.ended]

    found = sorted(row for each in ended for row in zip(each.agent, each.length, each.reward, strict=True))
    whole = [episode for episode in game.episodes if episode.end in ("terminated", "truncated")]
    expected = sorted((each.agent, len(each.actions), sum(map(float, each.rewards))) for each in whole)
    np.testing.assert_allclose(found, expected, atol=1e-9)
    ages = {number: age for episode in game.episodes for age, number in enumerate(episode.obs)}
    assert experience["memory"][:, 0].tolist() == [ages[number] for number in experience["obs_0"][:, 0]]


@pytest.mark.parametrize("seed", range(10))
def test_windows_hold_each_transition_once_and_never_cross_an_episode(seed):
    game, experience = Chaos(seed), Experience(SPEC, memory_size=1)
    assignment = ActorAssignment(Echo(), experience)
    collector = Collector(game, lambda *_: assignment)
    for _ in range(100):
        collector.step()

    numbers = experience["obs_0"][:, 0]
    found = sorted(numbers[window[window != NO_ROW]].tolist() for window in split_into_windows(experience, 3))
    runs = [episode.obs[:-1] for episode in game.episodes]
    assert found == sorted(run[start : start + 3] for run in runs for start in range(0, len(run), 3))


@pytest.mark.parametrize("seed", range(10))
def test_a_ring_links_only_rows_that_it_still_holds(seed):
    game, ring = Chaos(seed), Experience(SPEC, 37, memory_size=1, ring=True)
    assignment = ActorAssignment(Echo(), ring)
    collector = Collector(game, lambda *_: assignment)
    for _ in range(150):
        collector.step()
        numbers, rows = ring["obs_0"][:, 0], ring.transitions()
        held = set(numbers.tolist())
        expected = {
            (here, there, reward)
            for episode in game.episodes
            for here, there, reward in zip(episode.obs, episode.obs[1:], episode.rewards, strict=False)
            if here in held
        }
        assert (
            set(zip(numbers[rows], numbers[ring["next"][rows]], ring["reward"][rows], strict=True))
            == expected
        )
        assert ring.transition_count == len(expected)
    assert len(ring) == 37


def test_a_frozen_actor_plays_one_team_and_only_the_other_is_learnt_from():
    game, experience = Chaos(0, teams=2), Experience(SPEC, memory_size=1)
    assignments = [ActorAssignment(Echo(), experience, learning=True), ActorAssignment(Echo(sign=-1))]
    collector = Collector(game, lambda behavior, team: assignments[team])
    played = [each for _ in range(100) for each in collector.step().teams]

    assert {(each.team, each.learning) for each in played} == {(0, True), (1, False)}
    for episode in game.episodes:
        sign = -1 if episode.team else 1
        assert episode.actions == [sign * number for number in episode.obs[: len(episode.actions)]]
    stored = {number for episode in game.episodes if episode.team == 0 for number in episode.obs}
    assert set(experience["obs_0"][:, 0].tolist()) == stored


def test_a_team_that_is_handed_over_leaves_only_rows_that_bootstrap():
    game, experience = Chaos(1), Experience(SPEC, memory_size=1)
    assignments = [ActorAssignment(Echo(), experience)]
    collector = Collector(game, lambda *_: assignments[-1])
    for _ in range(30):
        collector.step()
    rows, open_rows = len(experience), (experience["next"] == NO_ROW) & ~experience["ending"]
    assignments.append(ActorAssignment(Echo()))
    for _ in range(5):
        collector.step()

    assert open_rows.any() and len(experience) == rows
    assert experience["ending"][open_rows].all() and not experience["terminated"][open_rows].any()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda steps: steps.obs[1].__setitem__((0, 1, 2), np.nan), r"sensor 1 gave nan at index \[1, 2\]"),
        (lambda steps: steps.reward.fill(np.inf), "gave a reward of inf"),
    ],
)
def test_a_value_that_is_not_finite_is_named(spoil, message):
    class Spoilt(Chaos):
        def receive(self) -> Frame:
            frame = super().receive()
            for steps in frame.steps.values():
                spoil(steps)
            return frame

    collector = Collector(Spoilt(0), lambda *_: ActorAssignment(Echo()))
    with pytest.raises(NonFiniteError, match=message):
        for _ in range(20):
            collector.step()
