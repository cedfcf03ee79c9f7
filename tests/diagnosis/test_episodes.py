import numpy as np

from mlrl.diagnosis.episodes import are_endless, instant_length


def test_episodes_are_endless_only_if_none_ended_in_a_long_time():
    assert are_endless(np.array([1600, 1600]), np.array([False, False]))
    assert not are_endless(np.array([900, 900]), np.array([False, False]))
    assert not are_endless(np.array([5000, 40]), np.array([False, True]))


def test_episodes_are_instant_if_nearly_all_have_one_very_short_length():
    assert instant_length(np.repeat([1, 80], [95, 5])) == 1
    assert instant_length(np.repeat([1, 2, 3], [70, 22, 8])) is None  # Blackjack
    assert instant_length(np.full(100, 10)) is None
