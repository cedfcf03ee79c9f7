import numpy as np
import pytest
import torch

from mlrl.networks.critics.value_normalizer import ValueNormalizer


def test_new_statistics_leave_the_values_as_they_were():
    normalizer, head, features = ValueNormalizer(1), torch.nn.Linear(3, 1), torch.randn(5, 3)
    normalizer.update(np.float32([[1000], [3000]]), [head])
    assert (normalizer.mean.item(), normalizer.std.item()) == (2000, 1000)
    torch.nn.init.normal_(head.weight)
    before = normalizer.denormalize(head(features).detach().numpy())
    normalizer.update(np.float32([[-9000], [5000]]), [head])
    assert normalizer.mean.item() == pytest.approx(1200) and normalizer.largest.item() == 9000
    np.testing.assert_allclose(normalizer.denormalize(head(features).detach().numpy()), before, atol=0.01)


def test_a_game_that_has_paid_nothing_has_values_of_zero():
    normalizer, head = ValueNormalizer(1), torch.nn.Linear(3, 1)
    normalizer.update(np.zeros((4, 1), np.float32), [head])
    assert normalizer.denormalize(np.float32([[7]])) == 0 == normalizer.normalize(np.float32([[0]]))
    assert head.weight.isfinite().all() and head.bias.isfinite().all()
