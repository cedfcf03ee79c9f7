import numpy as np
import pytest

from mlrl.core.specs import ActionSpec
from mlrl.diagnosis.probes import MAX_CONSTANT_STEPS, Probe, ProbeActor

MASK = np.tile([False, True, True, True, True], (40, 1))


def play(steps, scrambled=()):
    actor = ProbeActor(ActionSpec(2, (3, 2)), np.random.default_rng(0), scrambled)
    memory, choices = np.zeros((40, actor.memory_size), np.float32), []
    for _ in range(steps):
        choices.append(actor.act((), MASK, memory))
        memory = choices[-1].memory
    return choices


def test_agents_that_start_together_share_out_the_probes_and_obey_the_mask():
    (choice,) = play(1)
    probe, actions = choice.columns["probe"], choice.actions
    assert np.bincount(probe) == pytest.approx([22, 10, 3, 5], abs=1)
    assert actions.discrete[:, 0].min() == 1
    assert not actions.continuous[probe == Probe.IDLE].any()
    assert (actions.discrete[probe == Probe.IDLE] == [1, 0]).all()


def test_a_constant_probe_turns_random_in_an_episode_that_it_never_ends():
    *_, before, after = play(MAX_CONSTANT_STEPS + 1)
    assert before.columns["probe"].max() == Probe.SINGLE
    assert after.columns["probe"].max() == Probe.HELD


def test_scrambling_changes_only_the_named_action():
    plain, scrambled = play(5)[-1].actions, play(5, scrambled=[1])[-1].actions
    assert (plain.discrete == scrambled.discrete).all()
    assert (plain.continuous == scrambled.continuous).all(axis=0).tolist() == [True, False]
