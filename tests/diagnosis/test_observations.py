import numpy as np
import pytest

from mlrl.diagnosis import observations

RNG = np.random.default_rng(0)


def test_constant_large_and_tiny_values():
    obs = np.array([[1, 0.5, 300], [1, 0.501, -2]])
    assert observations.constant_values(obs).tolist() == [True, False, False]
    assert observations.large_values(obs).tolist() == [False, False, True]
    assert observations.are_tiny(obs[:, :2])
    assert not observations.are_tiny(obs)
    assert not observations.are_tiny(obs[:, :1])


def test_a_single_spike_is_not_large():
    assert not observations.large_values(np.array([[1.0]] * 200 + [[900]])).any()


def test_boards_and_one_hot_codes_are_tabular():
    assert observations.is_tabular(np.array([[0, 1, -1]]))
    assert not observations.is_tabular(np.array([[0, 1, 0.5]]))


@pytest.mark.parametrize(
    ("starts", "alike"),
    [
        (np.full(40, 0.3), True),
        (np.repeat([0.0, 5.0], 20), True),
        (0.3 - 0.002 * RNG.integers(5, size=40) ** 2, True),
        (RNG.uniform(-0.001, 0.001, 40), False),
        (RNG.integers(2, size=40), False),
    ],
    ids=["fixed", "fixed for each agent", "a few physics steps later", "slightly random", "one of two cues"],
)
def test_identical_starts(starts, alike):
    assert observations.starts_alike(starts[:, None], np.repeat([0, 1], 20), np.ones(1)) == alike


def test_too_few_starts_are_not_judged():
    assert not observations.starts_alike(np.zeros((3, 1)), np.zeros(3), np.ones(1))


def test_f_statistic():
    # Means 2 and 6: 16 between on 1 degree of freedom, and 4 within on 2.
    assert observations.f_statistic(np.array([[1.0], [3], [5], [7]]), np.array([0, 0, 1, 1])) == [8]


def areas(count):
    """Five episodes of ten steps in each area, with positions from -1 to 1."""
    episode = np.arange(50 * count) // 10
    return RNG.uniform(-1, 1, len(episode)), episode // 5, episode


def test_a_world_position_is_offset_but_a_local_one_an_id_and_a_goal_are_not():
    local, area, episode = areas(4)
    obs = np.column_stack([local, local + 3 * area, area, RNG.uniform(-9, 9, 20)[episode]])
    assert observations.offset_values(obs, area, episode).tolist() == [False, True, False, False]


@pytest.mark.parametrize(("distance", "offset"), [(2.5, False), (20, True)])
def test_two_areas_must_lie_further_apart_than_the_halves_of_a_court(distance, offset):
    local, area, episode = areas(2)
    assert observations.offset_values((local + distance * area)[:, None], area, episode) == [offset]
