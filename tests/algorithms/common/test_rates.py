import pytest

from mlrl.algorithms.base import Progress
from mlrl.algorithms.common.rates import Rates
from mlrl.training.run import Run
from tests.support.runs import SMALL, settings_of

HALFWAY = Progress(50, 100)


def test_a_multiplier_is_saved_and_applies_to_a_changed_schedule():
    rates = Rates(learning_rate=("linear", 0.3, 0.1), beta=("constant", 0.01, 0))
    rates.scale("learning_rate", 0.5)
    assert rates.at(HALFWAY) == pytest.approx({"learning_rate": 0.1, "beta": 0.01})
    resumed = Rates(learning_rate=("constant", 0.8, 0), beta=("constant", 0.02, 0))
    resumed.load_state_dict(rates.state_dict())
    assert resumed.at(HALFWAY) == pytest.approx({"learning_rate": 0.4, "beta": 0.02})


def test_a_checkpoint_without_multipliers_follows_the_schedule():
    rates = Rates(beta=("linear", 0.3, 0.1))
    rates.load_state_dict({})
    assert rates.at(HALFWAY) == pytest.approx({"beta": 0.2})


@pytest.mark.parametrize("trainer", ["ppo", "poca"])
def test_an_update_uses_the_adapted_rates(trainer):
    with Run(settings_of(*SMALL, f"trainer={trainer}")) as run:
        run.loop.train()
        (trainer,) = run.state.trainers.values()
    algorithm = trainer.algorithm
    algorithm.rates.scale("learning_rate", 0)
    before = [weight.clone() for weight in algorithm.parameters()]
    assert algorithm.learn(Progress(0, 100))["Policy/Learning Rate"] == 0
    assert all(old.equal(new) for old, new in zip(before, algorithm.parameters(), strict=True))
