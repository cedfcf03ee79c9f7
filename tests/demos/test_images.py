"""A recording names no package, yet its images must come out as the game's do."""

import numpy as np
import pytest

from mlrl.core.errors import InputError
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.demos import load_experience, read_demo
from mlrl.training.behavior import BehaviorTrainer
from tests.support.demos import by_hand, write_demo
from tests.support.runs import settings_of
from tests.support.wire import floats, pngs

ORDERS = ["channels_first", "channels_last"]
ACTION = {"discrete_actions": [1]}
NOISE = np.random.default_rng(0).random((4, 3, 20, 20), np.float32)


def recorded(path, images, order):
    """As a package from 3.0 on records uncompressed images."""
    values = images if order == "channels_first" else images.transpose(0, 2, 3, 1)
    records = [(ACTION, floats(each, images.shape[1:], dimension_properties=[1, 2, 2])) for each in values]
    return by_hand(path / "a.demo", ActionSpec(0, (2,)), records)


@pytest.fixture(params=["testhybridvis", "testdcvis", "ExpertGridWorld", "user_dungeon"])
def scenes(request, unity_files):
    """Real frames. Those of one channel are stacked, and become a channel for each kind of cell."""
    images = read_demo(unity_files / "demos" / f"{request.param}.demo").steps.obs[0][:20]
    if images.shape[1] == 1:
        images = np.concatenate(
            [frames == kind for frames in (images[1:], images[:-1]) for kind in (0.5, 1)], 1
        )
    return images.astype(np.float32) / images.max()


@pytest.mark.parametrize("order", ORDERS)
def test_real_images_show_their_order(tmp_path, scenes, order, caplog):
    caplog.clear()
    np.testing.assert_array_equal(read_demo(recorded(tmp_path, scenes, order)).steps.obs[0], scenes)
    assert not caplog.text


@pytest.mark.parametrize(("order", "game"), [ORDERS, ORDERS[::-1]])
def test_images_that_contradict_the_game_are_refused_until_the_order_is_given(tmp_path, scenes, order, game):
    path = recorded(tmp_path, scenes, order)
    with pytest.raises(InputError, match=f"images look {order}, but the game sends {game}"):
        read_demo(path, game_order=game)
    np.testing.assert_array_equal(read_demo(path, game_order=game, pixel_order=order).steps.obs[0], scenes)


@pytest.mark.parametrize("order", ORDERS)
def test_ambiguous_images_use_the_games_order(tmp_path, order):
    loaded = load_experience(recorded(tmp_path, NOISE, order), game_order=order)
    np.testing.assert_array_equal(loaded["obs_0"], NOISE)


def test_without_evidence_the_older_order_is_used_with_a_warning(tmp_path, caplog):
    np.testing.assert_array_equal(read_demo(recorded(tmp_path, NOISE, "channels_last")).steps.obs[0], NOISE)
    assert "set pixel_order=channels_first" in caplog.text


def test_a_shape_stated_channel_last_is_from_an_old_package_whatever_the_game(unity_files):
    path = unity_files / "demos" / "ExpertGridWorld.demo"
    old = read_demo(path, game_order="channels_first", pixel_order="channels_first")
    np.testing.assert_array_equal(old.steps.obs[0], read_demo(path).steps.obs[0])


@pytest.mark.parametrize("game", ["auto", *ORDERS])
def test_mlrls_own_recordings_suit_any_game(tmp_path, game, caplog):
    sensors = Sensor((3, 4, 5)), Sensor((1, 4, 5), "GridSensor-OneHot", "uint8")
    steps, _ = write_demo(tmp_path / "a.demo", BehaviorSpec(sensors, ActionSpec(1)))
    np.testing.assert_equal(read_demo(tmp_path / "a.demo", game_order=game).steps.obs, tuple(steps.obs))
    assert not caplog.text


def test_a_recorded_grid_with_one_tag_keeps_its_whole_value(tmp_path):
    picture = np.uint8([[[255, 0, 0], [0, 0, 0]]])
    grid = pngs(picture, shape=[1, 1, 2], dimension_properties=[1, 2, 2], name="GridSensor-OneHot")
    demo = read_demo(by_hand(tmp_path / "a.demo", ActionSpec(0, (2,)), [(ACTION, grid)] * 2))
    assert demo.steps.obs[0].tolist() == [[[[255, 0]]]] * 2


@pytest.mark.parametrize(
    ("package", "word", "order"),
    [
        ("4.0.0", "seed=0", "channels_last"),
        ("4.0.1", "seed=0", "channels_first"),
        ("4.0.0", "env.pixel_order=channels_first", "channels_first"),
        ("4.0.1", "cloning.pixel_order=channels_last", "channels_last"),
    ],
)
def test_a_run_reads_its_recordings_by_its_keys_and_its_games_package(tmp_path, package, word, order):
    settings = settings_of("env=unity", f"cloning.demo_path={recorded(tmp_path, NOISE, order)}", word)
    spec = BehaviorSpec((Sensor(NOISE.shape[1:]),), ActionSpec(0, (2,)))
    trainer = BehaviorTrainer("Test", spec, settings, 1, package)
    np.testing.assert_array_equal(trainer._demonstrations(settings.cloning)["obs_0"], NOISE)
