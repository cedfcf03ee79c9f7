import numpy as np

from mlrl.core.steps import Actions
from mlrl.envs.builtin.dungeon import DungeonSettings
from tests.support.playing import constant_actor, play, random_actor, step

RIGHT = 4


def hero(spec, decisions):
    """Goes for the dragon while there is one, and then for the door."""
    obs = decisions.obs[0]
    x, y = np.where(obs[:, 8:9] > 0, obs[:, :2], obs[:, 2:4]).T
    move = np.select([x < 0, x > 0, y < 0, y > 0], [3, 4, 1, 2])
    return Actions(np.zeros((len(obs), 0), np.float32), move[:, None])


def room(positions, dragon, door):
    env = DungeonSettings(agents=3).build(0)
    step(env, constant_actor(discrete=[RIGHT]))
    env.position[0], env.dragon[0], env.door[0] = positions, dragon, door
    return env


def test_only_the_survivors_are_rewarded_at_the_door():
    env = room([(0, 0), (0, 0), (0, 1)], dragon=(1, 0), door=(2, 1))
    fall, escape = play(env, constant_actor(discrete=[RIGHT]), 2)
    assert fall.agent[fall.terminated].tolist() == [0] and not fall.group_reward.any()
    assert escape.agent[escape.terminated].tolist() == [1, 2]
    assert escape.group_reward.tolist() == [1, 1, 0, 0, 0] and not escape.reward.any()


def test_the_door_stays_shut_while_the_dragon_lives():
    frames = play(room([(5, 0)] * 3, dragon=(0, 6), door=(6, 0)), constant_actor(discrete=[RIGHT]), 30)
    assert not any(steps.terminated.any() or steps.group_reward.any() for steps in frames)
    assert frames[-1].truncated.sum() == 3


def test_a_scripted_policy_escapes_and_a_random_one_rarely_does():
    def escapes(act):
        frames = play(DungeonSettings(agents=600).build(0), act, 31)
        paid = [steps.group[steps.group_reward > 0] for steps in frames]
        return len(np.unique(np.concatenate(paid))) / 200

    assert escapes(hero) == 1 and escapes(random_actor()) < 0.35
