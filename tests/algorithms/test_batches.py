import numpy as np

from mlrl.algorithms.batches import minibatches, update_normalizers
from mlrl.demos.experience import load_experience
from mlrl.networks.body import Body, NetworkSettings
from mlrl.networks.compute import Compute
from tests.support.demos import write_demo
from tests.support.models import agent


def test_a_body_with_its_own_observe_sees_every_row_without_a_normaliser(tmp_path):
    seen = []

    class Counting(Body):
        def observe(self, obs):
            seen.append(obs[0].numpy())

    write_demo(tmp_path / "a.demo", agent(4, continuous=1))
    experience = load_experience(tmp_path / "a.demo")
    rows = experience.transitions()
    update_normalizers(
        [Counting(experience.spec.sensors, NetworkSettings()), None], experience, Compute(), rows
    )
    assert np.array_equal(np.concatenate(seen), experience.obs(rows)[0])


def test_windows_with_one_label_share_a_minibatch():
    windows, rng = np.arange(24)[:, None], np.random.default_rng(0)
    first, second = (np.array(minibatches(windows, 6, rng, np.arange(24) % 8))[..., 0] for _ in range(2))
    assert sorted(first.ravel()) == list(range(24)) and (first != second).any()
    assert [len(set(rows % 8)) for rows in first] == [2, 2, 2, 2]
