import numpy as np
import pytest

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions, Choice, Steps
from mlrl.experience.groups import GroupExperience, find_teammates, group_rewards_and_links
from mlrl.experience.store import NO_ROW

SPEC = BehaviorSpec((Sensor((1,)),), ActionSpec(continuous=1))


class Rollout:
    """Stores frames, and names each row by its agent and frame, as `a0`. An ending is `a0!`."""

    def __init__(self):
        self.experience, self.names, self.time = GroupExperience(SPEC), [], 0

    def frame(self, decide="", terminate="", truncate="", reward=None, group_reward=0.0, groups=None):
        def steps(agents, **flags):
            return Steps.of(
                np.array([ord(agent) for agent in agents]),
                [np.zeros((len(agents), 1), np.float32)],
                reward=[(reward or {}).get(agent, 0) for agent in agents],
                group=[(groups or {}).get(agent, 1) for agent in agents],
                group_reward=np.full(len(agents), group_reward),
                **flags,
            )

        if ending := [*terminate, *truncate]:
            died = np.arange(len(ending)) < len(terminate)
            self.experience.add_endings(steps(ending, terminated=died, truncated=~died))
        if count := len(decide):
            actions = Actions(np.zeros((count, 1), np.float32), np.zeros((count, 0), np.int64))
            self.experience.add_decisions(steps(decide), Choice(actions, np.zeros((count, 0)), {}))
        self.names += [f"{agent}{self.time}!" for agent in ending] + [f"{a}{self.time}" for a in decide]
        self.time += 1
        return self

    def teammates(self):
        table = find_teammates(self.experience)
        return {
            name: sorted(self.names[row] for row in rows if row != NO_ROW)
            for name, rows in zip(self.names, table, strict=True)
        }

    def returns(self):
        """Undiscounted, for each transition."""
        reward, link = group_rewards_and_links(self.experience, find_teammates(self.experience))

        def onward(row):
            return 0 if link[row] == NO_ROW else reward[row] + onward(link[row])

        return {self.names[row]: onward(row) for row in self.experience.transitions()}


def test_teammates_follow_a_group_that_grows_and_shrinks():
    found = Rollout().frame("ab").frame("abc").frame("bc", terminate="a").teammates()
    assert (found["a0"], found["a1"], found["b2"]) == (["b0"], ["b1", "c1"], ["c2"])


def test_a_teammate_that_does_not_decide_is_seen_at_its_last_decision():
    found = Rollout().frame("ab").frame("a").frame("a").frame("b").teammates()
    assert (found["a2"], found["b3"]) == (["b0"], ["a2"])


def test_other_groups_and_ungrouped_agents_are_no_teammates():
    found = Rollout().frame("abcde", groups={"c": 2, "d": 0, "e": 0}).teammates()
    assert found == {"a0": ["b0"], "b0": ["a0"], "c0": [], "d0": [], "e0": []}


def test_a_time_limit_is_valued_with_the_survivors_last_observations():
    found = Rollout().frame("abc").frame("abc", terminate="c", truncate="ab").teammates()
    assert found["a1!"] == ["b1!"]


def test_an_agent_that_leaves_gets_what_the_group_earns_later_in_that_episode_alone():
    rollout = Rollout().frame("abc").frame("bc", terminate="a").frame("c", terminate="b")
    rollout.frame("abc", terminate="c", group_reward=1).frame(terminate="abc", group_reward=50)
    returns = rollout.returns()
    assert returns["a0"] == returns["b0"] == returns["b1"] == returns["c0"] == 1
    assert returns["a3"] == 50


def test_teammates_own_rewards_count_for_all_and_the_group_reward_once():
    rollout = Rollout().frame("ab").frame("b", terminate="a", reward={"a": 1, "b": 2}, group_reward=10)
    assert rollout.frame(terminate="b", reward={"b": 4}).returns() == {"a0": 17, "b0": 17, "b1": 4}


def test_with_no_group_returns_are_the_agents_own():
    alone = {"a": 0, "b": 0}
    rollout = Rollout().frame("ab", groups=alone).frame("b", terminate="a", reward={"a": 1}, groups=alone)
    assert rollout.frame(terminate="b", reward={"b": 4}, groups=alone).returns() == {
        "a0": 1,
        "b0": 4,
        "b1": 4,
    }


@pytest.mark.parametrize("seed", range(20))
def test_random_spawns_and_deaths_agree_with_a_plain_sum(seed):
    """Somebody always lives on to the end, so every return is all that the group earns from then on."""
    rng, rollout, unborn = np.random.default_rng(seed), Rollout(), list("defghijklmnopqrstuvwxyz")
    living, earned, present = list("abc"), [0], [list("abc")]
    rollout.frame(living)
    for time in range(1, 13):
        rng.shuffle(living)
        dying = living if time == 12 else [agent for agent in living[1:] if rng.random() < 0.3]
        reward, prize = {agent: int(rng.integers(5)) for agent in living}, int(rng.integers(5))
        living = [agent for agent in living if agent not in dying]
        living += [unborn.pop()] if living and rng.random() < 0.6 else []
        rollout.frame(living, terminate=dying, reward=reward, group_reward=prize)
        earned.append(sum(reward.values()) + prize)
        present.append(list(living))

    found = rollout.teammates()
    for name, value in rollout.returns().items():
        agent, time = name[0], int(name[1:])
        assert value == sum(earned[time + 1 :]), name
        assert found[name] == sorted(f"{teammate}{time}" for teammate in present[time] if teammate != agent)
