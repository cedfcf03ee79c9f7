import numpy as np

from mlrl.diagnosis.transitions import EpisodeTotals


def episodes(length, ended=True):
    last, ended = np.cumsum(length) - 1, np.broadcast_to(ended, len(length))
    return EpisodeTotals(last - length + 1, last, np.zeros(len(length)), ended, ended)


def test_episodes_are_endless_only_if_none_ended_in_a_long_time():
    assert episodes([1600, 1600], False).are_endless
    assert not episodes([900, 900], False).are_endless
    assert not episodes([5000, 40], [False, True]).are_endless


def test_episodes_are_instant_if_nearly_all_have_one_very_short_length():
    assert episodes(np.repeat([1, 80], [95, 5])).instant_length == 1
    assert episodes(np.repeat([1, 2, 3], [70, 22, 8])).instant_length is None  # Blackjack
    assert episodes(np.full(100, 10)).instant_length is None


def test_many_agents_need_more_steps_before_their_episodes_count_as_endless():
    assert episodes(np.full(40, 500), False).steps_to_see_an_end == 40 * 1155
    assert episodes(np.full(40, 1100), False).steps_to_see_an_end == 0
    assert episodes(np.full(40, 500), np.arange(40) == 3).steps_to_see_an_end == 0
