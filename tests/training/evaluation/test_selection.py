from types import SimpleNamespace

from mlrl.training.evaluation.selection import EvalHistory


def is_due(step, max_steps, *, has_goal=False):
    trainer = SimpleNamespace(step=step, updated=step, max_steps=max_steps)
    return EvalHistory(evaluated=10_000, cost=2000).is_due(trainer, 0, has_goal=has_goal, at_goal=False)


def test_an_evaluation_needs_nine_times_its_cost_before_and_after_it():
    assert not is_due(27_000, 100_000)
    assert is_due(29_000, 100_000)
    assert not is_due(29_000, 46_000)


def test_a_goal_brings_evaluations_sooner_and_up_to_the_end():
    assert is_due(17_000, 18_000, has_goal=True)
