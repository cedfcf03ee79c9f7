import numpy as np
import pytest

from mlrl.diagnosis import rewards


def flat(episodes):
    """The reward, episode and age of each step of these lists of rewards."""
    lengths = [len(each) for each in episodes]
    ages = np.concatenate([np.arange(length) for length in lengths])
    return np.concatenate(episodes).astype(float), np.repeat(np.arange(len(lengths)), lengths), ages


def test_returns_to_go_stop_at_the_end_of_an_episode():
    reward, episode, _ = flat([[1, 0, 4], [8, 2]])
    assert rewards.returns_to_go(reward, episode, 0.5).tolist() == [2, 2, 4, 9, 2]


def test_rounding_does_not_make_a_return_unusual():
    assert rewards.count_unusual(np.array([0.3, 0.1 + 0.2, 0.3, 1.0, 0.3])) == 1


def test_a_reward_is_rare_only_if_it_is_so_both_among_episodes_and_in_time():
    assert rewards.is_rare(2, among=100, steps=20_000)
    assert not rewards.is_rare(35, among=2500, steps=20_000)  # FrozenLake
    assert not rewards.is_rare(4, among=20, steps=20_000)


def test_a_success_among_few_episodes_does_not_prove_a_reward_rare():
    assert not rewards.is_surely_rare(1, among=37)  # Acrobot: 3 / 41 is 7%.
    assert rewards.is_surely_rare(2, among=100)  # 4 / 104 is 4%.
    assert rewards.is_surely_rare(0, among=16)


@pytest.mark.parametrize(
    ("episode", "misscaled"),
    [
        ([0.1] * 99 + [-1], False),
        ([-8] * 200, False),  # Pendulum's discounted return stays under 800.
        ([0.001] * 1000, False),
        ([0, 0, 1000], True),
        ([100] * 100, True),
        ([0, 0, 0.001], True),
    ],
)
def test_reward_scale(episode, misscaled):
    assert rewards.is_misscaled(*flat([episode])[:2]) == misscaled


def cheap_ending(step, endings):
    """Episodes of 10, 20, ... 100 decisions, whose last rewards take turns among `endings`."""
    episodes = [[step] * (10 * n + 9) + [endings[n % len(endings)]] for n in range(10)] * 2
    reward, episode, _ = flat(episodes)
    return rewards.cheap_ending(reward, episode, np.diff(episode, append=-1) != 0, 0 * episode)


def test_ending_pays_when_the_steps_that_it_saves_cost_more_than_its_penalty():
    assert cheap_ending(-0.1, [-1.1]) == pytest.approx((1.0, 0.1, 90))


@pytest.mark.parametrize(
    ("step", "endings"),
    [(-0.001, [-1]), (0.1, [-1]), (-1, [-1]), (-1, [0]), (-0.01, [1, -0.1])],
    ids=["small cost", "survival", "MountainCar", "Acrobot", "a guess between two doors"],
)
def test_ending_does_not_pay(step, endings):
    assert cheap_ending(step, endings) is None


def test_a_cost_that_some_policy_avoids_is_no_reason_to_end():
    reward, episode, _ = flat([[-0.1] * (5 * n + 9) + [-1.1] for n in range(30)] + [[0] * 50 + [-1]])
    terminated, idle = np.diff(episode, append=-1) != 0, (episode == 30).astype(int)
    assert rewards.cheap_ending(reward, episode, terminated, 0 * idle)
    assert rewards.cheap_ending(reward, episode, terminated, idle) is None


def test_a_reward_that_always_comes_late_has_a_delay():
    assert rewards.reward_delay(*flat([[0] * 399 + [score] for score in (3, -2, 5)])) == 400
    assert rewards.is_beyond_horizon(400, 0.99)  # 0.99^399 is 0.018.
    assert not rewards.is_beyond_horizon(400, 0.999)
    assert rewards.is_beyond_horizon(400, 1 - 1 / 300)
    assert not rewards.is_beyond_horizon(150, 0.99)


def test_a_few_wins_just_before_the_time_limit_are_no_delay():
    wins = [[-1] * (length - 1) + [0] for length in (404, 431, 460, 488, 499)]  # Acrobot
    assert rewards.reward_delay(*flat(wins + [[-1] * 500] * 34)) is None
    assert rewards.reward_delay(*flat([[0] * 499 + [won] for won in [1] * 3 + [0] * 36])) == 500


def test_a_goal_that_is_found_late_by_wandering_has_no_delay():
    assert rewards.reward_delay(*flat([[0] * steps + [1] for steps in (350, 520, 700, 990)])) is None


def test_a_late_reward_with_shaping_on_the_way_has_no_delay():
    assert rewards.reward_delay(*flat([[0.02, -0.02] * 200 + [1]] * 5)) is None


def test_a_cost_that_keeps_rising_until_the_end_is_no_penalty():
    reward, episode, _ = flat([[-1] * (10 * n + 20) + [-1.1, -1.2, -1.3] for n in range(10)])
    assert rewards.cheap_ending(reward, episode, np.diff(episode, append=-1) != 0, 0 * episode) is None
