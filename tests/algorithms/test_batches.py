import numpy as np

from mlrl.algorithms.batches import observe
from mlrl.networks.body import Body, NetworkSettings
from mlrl.networks.compute import Compute
from tests.rewards.test_signals import SPEC, walk


def test_a_body_with_its_own_observe_sees_every_row_without_a_normaliser():
    seen = []

    class Counting(Body):
        def observe(self, obs):
            seen.append(obs[0].numpy())

    experience = walk()
    rows = experience.transitions()
    observe([Counting(SPEC.sensors, NetworkSettings()), None], experience, Compute(), rows)
    assert np.array_equal(np.concatenate(seen), experience.obs(rows)[0])
