import numpy as np

from mlrl.diagnosis.episodes import are_endless, instant_length, steps_to_see_an_end


def test_episodes_are_endless_only_if_none_ended_in_a_long_time():
    assert are_endless(np.array([1600, 1600]), np.array([False, False]))
    assert not are_endless(np.array([900, 900]), np.array([False, False]))
    assert not are_endless(np.array([5000, 40]), np.array([False, True]))


def test_episodes_are_instant_if_nearly_all_have_one_very_short_length():
    assert instant_length(np.repeat([1, 80], [95, 5])) == 1
    assert instant_length(np.repeat([1, 2, 3], [70, 22, 8])) is None  # Blackjack
    assert instant_length(np.full(100, 10)) is None


def test_many_agents_need_more_steps_before_their_episodes_count_as_endless():
    going_on = np.zeros(40, bool)
    assert steps_to_see_an_end(np.full(40, 500), going_on) == 40 * 1155
    assert steps_to_see_an_end(np.full(40, 1100), going_on) == 0
    assert steps_to_see_an_end(np.full(40, 500), np.arange(40) == 3) == 0
