import pytest
import torch

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.networks.body import NetworkSettings
from mlrl.networks.layers import ScaleFreeNormalizer


def fitted(*batches):
    normalizer = ScaleFreeNormalizer(batches[0].shape[1])
    for batch in batches:
        normalizer.update(batch)
    return normalizer


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-3, 0), (1e3, 1e3), (1e-3, 1)])
def test_a_scale_free_normalizer_gives_standard_scores_in_any_units(scale, shift):
    values = torch.randn(600, 3, generator=torch.Generator().manual_seed(0))
    changed, expected = values * scale + shift, (values - values.mean(0)) / values.std(0, correction=0)
    torch.testing.assert_close(fitted(*changed.chunk(3))(changed), expected, atol=1e-3, rtol=0)


def test_a_constant_is_ignored_until_a_lesson_makes_it_vary():
    normalizer, lesson = fitted(torch.full((100_000, 1), 4.1)), torch.linspace(0, 80, 500)[:, None]
    assert normalizer(lesson).abs().max() < 1e-9
    normalizer.update(lesson)
    assert 0.5 < normalizer(lesson).std() < 2 and normalizer(lesson).abs().max() < normalizer.LIMIT


def test_entities_are_normalised_without_their_padding():
    entities = torch.rand(50, 4, 2, generator=torch.Generator().manual_seed(0))
    entities[:, 2:] = 0
    body = NetworkSettings(normalize=True, scale_free=True).build([Sensor((4, 2))])
    fresh = {name: value.clone() for name, value in body.state_dict().items()}
    features = []
    for scale in (1e-3, 1e3):
        body.load_state_dict(fresh)
        body.observe([entities * scale])
        features.append(body([entities * scale])[0])
    torch.testing.assert_close(*features, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("values", "actions", "units"), [(8, 2, 64), (100, 3, 128), (243, 39, 256)])
def test_the_width_fits_the_sensors_and_actions(values, actions, units):
    spec = BehaviorSpec((Sensor((values,)),), ActionSpec(continuous=actions))
    assert NetworkSettings(hidden_units="auto").fitted(spec).hidden_units == units
    assert NetworkSettings(hidden_units=20).fitted(spec).hidden_units == 20
