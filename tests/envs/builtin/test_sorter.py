import numpy as np
import pytest

from mlrl.core.samplers import Constant, Uniform
from mlrl.core.steps import Actions
from mlrl.envs.builtin.sorter import ANTICLOCKWISE, CLOCKWISE, TAKE, SorterSettings
from tests.support.playing import first_returns, play, random_actor


def taker(order):
    def act(spec, decisions):
        (tiles,) = decisions.obs
        wanted = np.where(tiles.any(axis=2), order * tiles[:, :, 0], np.inf).argmin(axis=1)
        _, sine, _, here = tiles[np.arange(len(tiles)), wanted].T
        moves = np.select([here > 0, sine > 0], [TAKE, CLOCKWISE], ANTICLOCKWISE)
        return Actions(np.zeros((len(tiles), 0), np.float32), moves[:, None])

    return act


def sorter(tiles):
    env = SorterSettings(agents=200).build(0)
    env.set_parameters({"num_tiles": tiles})
    return env


@pytest.mark.parametrize(("tiles", "expected"), [(1, 0.97), (4, 3.87), (8, 7.74)])
def test_each_tile_in_rising_order_pays(tiles, expected):
    assert first_returns(sorter(Constant(value=tiles)), taker(1)).mean() == pytest.approx(expected, abs=0.01)


def test_a_tile_out_of_order_ends_the_episode():
    assert first_returns(sorter(Constant(value=4)), taker(-1)) == pytest.approx(-1.03, abs=0.021)


def test_tiles_come_before_padding_and_only_one_within_reach_can_be_taken():
    frames = play(sorter(Uniform(min_value=2, max_value=5)), random_actor(), 20)
    assert set(frames[0].obs[0].any(axis=2).sum(axis=1)) == {2, 3, 4}
    for steps in frames:
        present = steps.obs[0].any(axis=2)
        assert (present[:, :-1] >= present[:, 1:]).all()
        np.testing.assert_equal(steps.action_mask[:, TAKE], steps.obs[0][:, :, 3].any(axis=1))


def test_too_many_tiles_are_played_as_the_most_with_one_warning(caplog):
    env = SorterSettings(agents=2).build(0)
    env.set_parameters({"num_tiles": Constant(value=20)})
    for _ in range(2):
        env.reset()
        env.receive()
    assert env.waiting.sum(axis=1).tolist() == [8, 8]
    assert caplog.messages == ["num_tiles=20 is outside what Sorter can play, and is played as 8."]
