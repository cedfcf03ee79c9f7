import numpy as np
import pytest
import torch

from mlrl.networks.body import NetworkSettings
from mlrl.networks.critics.group import GroupCritic
from tests.support.models import agent

SPEC = agent(2, branches=[2])


@pytest.mark.slow
def test_the_critic_sees_teammates_in_any_order_and_only_its_baseline_sees_their_actions():
    torch.manual_seed(0)
    critic = GroupCritic(SPEC, NetworkSettings(hidden_units=8), signals=1)
    features, actions, both = torch.randn(3, 8), torch.eye(2)[[0, 0, 1]], np.array([[1, 2]])
    value, baseline = critic(features, actions, both)

    torch.testing.assert_close(critic(features, actions, np.array([[-1, 2, -1, 1]])), (value, baseline))
    torch.testing.assert_close(critic(features, actions[[2, 1, 2]], both), (value, baseline))
    same_value, other_baseline = critic(features, actions[[0, 2, 1]], both)
    assert torch.equal(same_value, value) and not torch.allclose(other_baseline, baseline)
    assert not torch.allclose(critic(features, actions, both[:, :1])[0], value)


def test_agents_valued_together_get_what_each_would_get_alone():
    torch.manual_seed(0)
    critic = GroupCritic(SPEC, NetworkSettings(hidden_units=8), signals=2)
    features, actions = torch.randn(6, 8), torch.eye(2)[[0, 1, 1, 0, 1, 0]]
    teammates = np.array([[1, 2], [0, 2], [1, 0], [-1, 5], [-1, -1]])
    together = torch.stack(tuple(critic(features, actions, teammates)))
    for row, others in enumerate(teammates):
        rows = [row, *others[others >= 0]]
        alone = critic(features[rows], actions[rows], np.arange(1, len(rows))[None])
        torch.testing.assert_close(together[:, row], torch.cat(tuple(alone)))
