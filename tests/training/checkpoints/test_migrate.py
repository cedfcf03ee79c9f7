import numpy as np

from mlrl.training.checkpoints.io import migrate


def test_episodes_that_began_in_an_earlier_lesson_become_partial():
    def partial(begun):
        episodes = {"agents": np.arange(3)}
        migrate(
            {
                "trainees": {},
                "curriculum": {"begun": begun},
                "source": {"collector": {"teams": [("A", 0, episodes)]}},
            }
        )
        return episodes["partial"].tolist()

    assert partial(None) == [False, False, False]
    assert partial({}) == [True, True, True]
    assert partial({"A": [1]}) == [True, False, True]
