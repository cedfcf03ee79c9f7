from dataclasses import replace

import numpy as np
import pytest
import torch

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions, Choice, Steps
from mlrl.experience.store import Experience
from mlrl.networks.compute import Compute, seeded_weights
from mlrl.rewards import REWARD_SIGNALS
from mlrl.rewards.base import Setup
from mlrl.rewards.gail import Bottleneck
from tests.support.demos import random_rows
from tests.support.models import agent

SPEC = agent(4, continuous=1, branches=[3])
MIXED = BehaviorSpec(
    (Sensor((3, 20, 20), dtype="uint8"), Sensor((4, 3)), Sensor((5,)), Sensor((2,), goal=True)),
    ActionSpec(2, (3, 2)),
)
SIGNALS = [
    ("curiosity", {}),
    ("rnd", {}),
    ("gail", {}),
    ("gail", {"use_actions": True, "use_vail": True}),
]


def experience_of(spec, before, actions, after):
    """One transition for each agent, in rows 0 to N - 1."""
    experience, agents = Experience(spec), np.arange(len(actions))
    experience.add_decisions(
        Steps.of(agents, before, choices=spec.actions.choices), Choice(actions, None, {})
    )
    experience.add_endings(Steps.of(agents, after, choices=spec.actions.choices))
    return experience


def walk(centre=0.0, *, choice=None, drift=0.0, seed=0, count=128):
    """Steps near `centre`. The actions move the first two coordinates, and `drift` moves all."""
    rng = np.random.default_rng(seed)
    before = rng.normal(centre, 0.3, (count, 4)).astype(np.float32)
    discrete = rng.integers(3, size=(count, 1)) if choice is None else np.full((count, 1), choice)
    actions = Actions(rng.uniform(-1, 1, (count, 1)).astype(np.float32), discrete)
    after = before + drift
    after[:, :2] += np.hstack([actions.continuous, discrete - 1])
    return experience_of(SPEC, [before], actions, [after])


def build(name, *, expert=None, spec=SPEC, dtype=torch.float32, seed=0, **keys):
    demo = {"demo_path": "expert.demo"} if name == "gail" else {}
    chosen = REWARD_SIGNALS.find(name)(
        **{"learning_rate": 3e-3, "network": {"hidden_units": 32}} | demo | keys
    )
    with seeded_weights(seed):
        return chosen.build(Setup(spec, Compute(dtype=dtype), seed, lambda _: expert or walk(2.0)))


def train(signal, experience, steps=150):
    """Returns the last step's metrics."""
    for _ in range(steps):
        metrics = signal.learn(experience, experience.transitions())
    return {name: value.item() for name, value in metrics.items()}


def scores(signal, experience):
    return signal.score(experience, experience.transitions())


@pytest.mark.parametrize("name", ["curiosity", "rnd"])
def test_a_novel_state_is_rewarded_until_it_is_familiar(name):
    signal, away = build(name), walk(2.0)
    train(signal, walk())
    novel = scores(signal, away).mean()
    assert novel > 5 * scores(signal, walk(seed=1)).mean()
    train(signal, away)
    assert scores(signal, away).mean() < novel / 5


@pytest.mark.parametrize("name", ["curiosity", "rnd"])
def test_the_action_that_leads_somewhere_new_is_the_one_rewarded(name):
    signal = build(name)
    train(signal, walk())
    assert scores(signal, walk(drift=2.0)).mean() > 5 * scores(signal, walk()).mean()


def test_curiosity_learns_which_action_was_taken_and_what_it_does():
    signal, experience = build("curiosity"), walk()
    assert train(signal, experience, 1)["Losses/Curiosity Inverse Loss"] > np.log(3)
    assert train(signal, experience)["Losses/Curiosity Inverse Loss"] < 0.1
    expected = scores(signal, experience).mean()
    experience["discrete"][:] = (experience["discrete"] + 1) % 3
    assert scores(signal, experience).mean() > 3 * expected


@pytest.mark.slow
def test_with_a_high_forward_share_familiar_steps_pay_less():
    def familiar(share):
        signal = build("curiosity", forward_share=share)
        train(signal, walk())
        return scores(signal, walk(seed=1)).mean()

    assert familiar(0.95) < familiar(0.2) / 3


def test_the_curiosity_reward_is_clipped_to_one():
    signal = build("curiosity", strength=0.5)
    train(signal, walk(), 1)
    assert signal.strength * scores(signal, walk(drift=100.0)).max() == 1


@pytest.mark.parametrize("keys", [{}, {"use_vail": True}, {"gradient_penalty": 0}])
def test_gail_pays_for_being_where_the_expert_was(keys):
    signal = build("gail", **keys)
    metrics = train(signal, walk())
    assert metrics["Policy/GAIL Expert Estimate"] > 0.6 > 0.4 > metrics["Policy/GAIL Policy Estimate"]
    assert scores(signal, walk(2.0, seed=1)).min() > scores(signal, walk(seed=1)).max() > 0


@pytest.mark.parametrize("use_actions", [False, True])
def test_gail_tells_actions_apart_only_when_it_sees_them(use_actions):
    signal = build("gail", expert=walk(choice=2), use_actions=use_actions)
    train(signal, walk(choice=0))
    gap = scores(signal, walk(choice=2, seed=1)).mean() - scores(signal, walk(choice=0, seed=1)).mean()
    assert gap > 0.3 if use_actions else gap == 0


@pytest.mark.slow
def test_the_gradient_penalty_leaves_a_gentle_slope_towards_the_expert():
    def rise(gradient_penalty):
        signal = build("gail", gradient_penalty=gradient_penalty)
        train(signal, walk())
        low, high = (np.log(np.expm1(scores(signal, walk(centre)))).mean() for centre in (0.5, 1.5))
        return (high - low) / 2

    assert 0.8 < rise(10) < 1.2
    assert rise(0) > 3


def test_a_sensor_that_never_varies_does_not_blind_a_normalising_discriminator():
    policy, expert = walk(), walk(2.0)
    policy["obs_0"][:, 3] = expert["obs_0"][:, 3] = 1
    signal = build("gail", expert=expert, network={"hidden_units": 32, "normalize": True})
    assert train(signal, policy)["Policy/GAIL Expert Estimate"] > 0.75


def test_the_bottleneck_tightens_only_while_it_passes_too_much():
    bottleneck = Bottleneck(4)
    mean = torch.zeros(2, Bottleneck.SIZE)
    mean[:, 0] = torch.tensor([1.0, 3.0])
    assert bottleneck.divergence(mean).item() == pytest.approx(2.5)
    bottleneck.adapt(bottleneck.divergence(mean))
    assert bottleneck.beta.item() == pytest.approx(1e-3)
    for _ in range(5):
        bottleneck.adapt(torch.tensor(0.0))
    assert bottleneck.beta == 0


@pytest.mark.parametrize(("name", "keys"), SIGNALS)
class TestEverySignal:
    def test_there_is_no_reward_before_the_first_update(self, name, keys):
        assert not scores(build(name, **keys), walk()).any()

    def test_a_score_depends_on_its_row_alone(self, name, keys):
        signal, experience = build(name, **keys), walk(count=700)
        train(signal, experience, 1)
        rows = np.array([699, 3, 512])
        assert signal.score(experience, rows) == pytest.approx(scores(signal, experience)[rows], rel=1e-4)

    @pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
    def test_any_mix_of_sensors_and_actions(self, name, keys, dtype, caplog):
        steps, actions = random_rows(MIXED, 9)
        experience = experience_of(MIXED, steps[:-1].obs, actions[:-1], steps[1:].obs)
        network = {"hidden_units": 16, "normalize": True, "memory": {}}
        signal = build(name, expert=experience, spec=MIXED, dtype=dtype, network=network, **keys)
        assert np.isfinite(list(train(signal, experience, 2).values())).all()
        assert (scores(signal, experience) > 0).all()
        assert "memory has no effect" in caplog.text

    @pytest.mark.parametrize("actions", [ActionSpec(continuous=2), ActionSpec(branches=(2, 3))])
    def test_one_kind_of_action(self, name, keys, actions):
        spec = replace(SPEC, actions=actions)
        steps, taken = random_rows(spec, 9)
        experience = experience_of(spec, steps[:-1].obs, taken[:-1], steps[1:].obs)
        signal = build(name, expert=experience, spec=spec, **keys)
        train(signal, experience, 1)
        assert (scores(signal, experience) > 0).all()
