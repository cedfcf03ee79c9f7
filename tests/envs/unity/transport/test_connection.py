"""The protocol with one game, over a real connection."""

import numpy as np
import pytest

from mlrl.core.errors import MlrlError
from mlrl.core.specs import ActionSpec
from mlrl.core.steps import Actions
from mlrl.envs.unity.protocol.decode import WireError
from mlrl.envs.unity.protocol.messages import Command
from tests.support.wire import KEY, answer, brain, floats, frames, hello, info, infos


def echo(frame):
    """Each decision's first observation as its action."""
    seen = {name: steps.obs[0][~steps.ending] for name, steps in frame.steps.items()}
    return {name: Actions(obs, np.zeros((len(obs), 0), np.int64)) for name, obs in seen.items() if len(obs)}


def sent(reply):
    assert (reply.header.status, reply.unity_input.rl_input.command) == (200, Command.STEP)
    assert reply.unity_input.HasField("rl_input"), "without it Unity falls back to inference"
    lists = reply.unity_input.rl_input.agent_actions
    return {key: [action.continuous_actions[0] for action in lists[key].value] for key in lists}


@pytest.mark.parametrize(("api", "package"), [("1.0.0", "1.0.8"), ("1.3.0", "1.7.2"), ("1.5.0", "3.0.0")])
def test_handshake(start, dial, port, api, package):
    env = start(port=port, num_areas=3)
    first, second = dial(env).connect(api=api, package=package)
    terms = first.unity_input.rl_initialization_input
    assert (first.header.status, terms.seed, terms.num_areas) == (200, 7, 3)
    assert terms.communication_version == "1.5.0"
    assert terms.package_version == "0.20.0", "package 1.0 accepts no later one"
    assert [field.number for field, _ in terms.capabilities.ListFields()] == [1, 2, 3, 4, 6, 7]
    assert (second.header.status, second.unity_input.rl_input.command) == (200, Command.RESET)
    assert env.facts()["unity_package"] == package
    assert not env.specs


@pytest.mark.parametrize("api", ["0.15.0", "2.0.0", "API-13"])
def test_another_major_version_is_refused(start, dial, port, api):
    with pytest.raises(MlrlError, match=f"version mismatch: the game speaks communicator API {api}"):
        dial(start(port=port)).exchange(hello(api))


def test_versions_sent_with_brain_parameters_are_not_a_new_handshake(game):
    message = infos([info(0)], [brain()])
    message.MergeFrom(hello())
    game.call(message)
    next(frame for frame in frames(game.env) if frame.steps or game.pending.done())
    assert list(sent(game.reply())) == [KEY]


def test_actions_go_to_the_decisions_in_order_skipping_endings(game):
    game.step([info(3), info(1), info(2)], [brain()])
    game.env.send(echo(game.ask([info(2), info(1, done=True), info(3), info(0)])))
    assert sent(game.reply()) == {KEY: [2, 3, 0]}


def test_an_ending_and_the_next_decision_share_a_message(game):
    (agent,) = game.step([info(0)], [brain()]).steps["Ball"].agent
    frame = game.ask([info(0, floats([9]), done=True, reward=-1), info(0, floats([4]))])
    steps = frame.steps["Ball"]
    assert steps.agent.tolist() == [agent, agent]
    assert (steps.terminated.tolist(), steps.reward.tolist()) == ([True, False], [-1, 0])
    assert steps.obs[0].tolist() == [[9], [4]]
    game.env.send(echo(frame))
    assert sent(game.reply()) == {KEY: [4]}
    assert game.step([info(0, done=True)]).steps["Ball"].terminated, "the second episode was open"


def test_a_message_of_endings_only_gets_a_step_with_no_actions(game):
    game.step([info(0), info(1)], [brain()])
    steps = game.step([info(1, done=True, max_step_reached=True)]).steps["Ball"]
    assert steps.truncated.tolist() == [True]
    assert sent(game.reply()) == {}


def test_an_ending_with_no_open_episode_is_left_out(game):
    game.step([info(0)], [brain()])
    steps = game.step([info(5, done=True), info(0, done=True), info(0, done=True), info(1)]).steps["Ball"]
    assert steps.obs[0].tolist() == [[0], [1]]
    assert sent(game.exchange(infos([info(6, done=True)]))) == {}


def test_a_behavior_appears_late_and_is_described_once(game):
    game.step({KEY: [info(0)], "Late?team=0": []}, [brain()])
    assert list(game.env.specs) == ["Ball"]
    assert list(sent(game.reply())) == [KEY], "Unity throws on a key that has sent no agent"
    frame = game.step({KEY: [], "Late?team=0": [info(1, floats([1, 2]))]}, [brain("Late?team=0", 1, [3])])
    assert list(frame.steps) == ["Late"]
    assert game.env.specs["Late"].actions == ActionSpec(1, (3,))
    assert list(game.step({KEY: [info(0)], "Late?team=0": [info(1, floats([1, 2]))]}).steps) == [
        "Ball",
        "Late",
    ]


def test_teams_share_a_behavior_and_get_their_own_actions(game):
    lists = {
        "Ball?team=1": [info(1, group_id=2, group_reward=0.5), info(3, group_id=2, group_reward=0.5)],
        "Ball?team=0": [info(0, group_id=1), info(2)],
    }
    frame = game.ask(lists, [brain(key) for key in lists])
    steps = frame.steps["Ball"]
    assert (steps.team.tolist(), steps.group_reward.tolist()) == ([0, 0, 1, 1], [0, 0, 0.5, 0.5])
    assert steps.group[1] == 0 != steps.group[0] != steps.group[2] == steps.group[3]
    game.env.send(echo(frame))
    assert sent(game.reply()) == {"Ball?team=0": [0, 2], "Ball?team=1": [1, 3]}


def test_an_agent_that_switches_behavior_is_a_new_agent(game):
    game.step([info(0)], [brain()])
    steps = game.step({KEY: [info(0, done=True)], "Big?team=0": [info(0)]}, [brain("Big?team=0")]).steps
    assert steps["Ball"].terminated and not steps["Big"].ending
    assert steps["Ball"].agent != steps["Big"].agent


def test_a_mid_run_reset_drops_the_message_in_flight_and_the_open_episodes(game):
    game.step([info(0), info(1)], [brain()])
    game.env.reset()
    stale = infos({KEY: [info(0), info(1)], "Late": [info(2)]}, [brain("Late")])
    orders = game.exchange(stale).unity_input.rl_input
    assert orders.command == Command.RESET and not orders.agent_actions
    steps = game.step({KEY: [info(0, done=True), info(1)], "Late": [info(2)]}).steps
    assert steps["Ball"].obs[0].tolist() == [[1]]
    assert len(steps["Late"]) == 1, "its description came with the dropped message, and never comes again"


def test_a_reset_answers_a_frame_that_is_still_open(game):
    game.ask([info(0)], [brain()])
    game.env.reset()
    assert game.reply().unity_input.rl_input.command == Command.RESET


def test_a_message_over_4_mib(game):
    picture = np.arange(700 * 600 * 3, dtype=np.float32).reshape(700, 600, 3)
    agents = [info(0, floats(picture, dimension_properties=[2, 2, 1]))]
    assert infos(agents).ByteSize() > 4 << 20
    frame = game.ask(agents, [brain()])
    np.testing.assert_array_equal(frame.steps["Ball"].obs[0][0], picture.transpose(2, 0, 1))
    answer(game.env, frame)
    assert len(sent(game.reply())[KEY]) == 1


@pytest.mark.parametrize(
    ("lists", "brains", "words"),
    [
        ([info(0)], [], "without saying what actions"),
        ([info(0), info(0)], [brain()], "'Ball': an agent asked for two decisions"),
        ([info(0), info(1, floats([1, 2]))], [brain()], "'Ball': not every agent"),
        ([info(0, floats([[[[1]]]]))], [brain()], r"the shape \[1, 1, 1, 1\]"),
        ([info(0)], [brain(branches=[0])], r"branches \[0\]"),
        ({"A?team=0": [info(0)], "A?team=1": [info(1)]}, [brain("A?team=0"), brain("A?team=1", 2)], "others"),
    ],
)
def test_inconsistent_messages_are_explained(game, lists, brains, words):
    with pytest.raises(WireError, match=words):
        game.ask(lists, brains)
