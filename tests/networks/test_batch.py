import numpy as np
import pytest
import torch

from mlrl.core.steps import Choice
from mlrl.experience.store import NO_ROW, Experience
from mlrl.networks.batch import Batch, gather
from mlrl.networks.compute import Compute
from tests.support.demos import random_rows
from tests.support.models import agent


@pytest.mark.parametrize("source", ["experience", "arrays", "device"])
def test_padded_windows_give_the_same_batch_from_each_source(source):
    spec, compute, windows = agent(3, continuous=1), Compute(), np.array([[4, 5], [2, NO_ROW]])
    steps, actions = random_rows(spec, 6)
    steps.agent[:] = np.arange(6)
    experience, score = Experience(spec, memory_size=6), np.arange(6.0)
    experience.add_decisions(steps, Choice(actions, None, {}), memory=np.eye(6))
    columns = experience.columns() | {"score": score}
    if source == "device":
        columns = {name: torch.from_numpy(column) for name, column in columns.items()}
    if source == "experience":
        batch = Batch.of(experience, compute, windows, score=score, beta=0.5)
    else:
        batch = Batch.gathered(compute.named_tensors(gather(columns, windows, beta=0.5)))

    np.testing.assert_equal([each.numpy() for each in batch.obs()], experience.obs([4, 5, 2, 2]))
    assert batch.memory().argmax(dim=1).tolist() == [4, 2]
    assert batch.mean(batch["score"]).item() == pytest.approx(11 / 3)
    assert batch.column_means(batch["score"][:, None]).tolist() == pytest.approx([11 / 3])
    assert batch["beta"] == 0.5
