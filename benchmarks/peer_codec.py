"""The half of peer_link.py that runs in ML-Agents' own Python. It reads and writes files in one folder."""

import pickle
import sys
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from mlagents_envs.communicator_objects import unity_message_pb2
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto
from mlagents_envs.rpc_utils import behavior_spec_from_proto, steps_from_proto
from mlagents_envs.side_channel.engine_configuration_channel import EngineConfigurationChannel
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.side_channel_manager import SideChannelManager
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel


def schema():
    files = {}

    def visit(file):
        for dependency in file.dependencies:
            visit(dependency)
        files[file.name] = file.serialized_pb

    visit(unity_message_pb2.DESCRIPTOR)
    result = FileDescriptorSet()
    for data in files.values():
        result.file.add().ParseFromString(data)
    return result.SerializeToString()


def read_game(data):
    output = UnityMessageProto.FromString(data).unity_output
    (brain,) = output.rl_initialization_output.brain_parameters
    infos = output.rl_output.agentInfos[brain.brain_name].value
    spec = behavior_spec_from_proto(brain, infos[0])
    decisions, endings = steps_from_proto(infos, spec)
    stats = StatsSideChannel()
    SideChannelManager([stats]).process_side_channel_message(output.rl_output.side_channel)
    return {
        "actions": [spec.action_spec.continuous_size, *spec.action_spec.discrete_branches],
        "goals": [each.observation_type.value for each in spec.observation_specs],
        "obs": [
            [*late.tolist(), *now.tolist()] for late, now in zip(endings.obs, decisions.obs, strict=True)
        ],
        "forbidden": [branch.tolist() for branch in decisions.action_mask],
        "interrupted": endings.interrupted.tolist(),
        "stats": {key: (each[0][0], each[0][1].value) for key, each in stats.get_and_reset_stats().items()},
        **{
            column: [float(value) for steps in (endings, decisions) for value in getattr(steps, column)]
            for column in ("agent_id", "reward", "group_id", "group_reward")
        },
    }


def read_trainer(data):
    lists = UnityMessageProto.FromString(data).unity_input.rl_input.agent_actions
    fields = ("continuous_actions", "discrete_actions", "vector_actions_deprecated")
    return [[list(getattr(each, field)) for field in fields] for key in lists for each in lists[key].value]


def side_channels():
    engine, parameters = EngineConfigurationChannel(), EnvironmentParametersChannel()
    engine.set_configuration_parameters(84, 80, 5, 20.0, -1, 60)
    parameters.set_float_parameter("a", 1.5)
    parameters.set_uniform_sampler_parameters("b", 1, 2, 7)
    parameters.set_gaussian_sampler_parameters("c", 3, 4, 7)
    parameters.set_multirangeuniform_sampler_parameters("d", [(1, 2), (5, 8)], 7)
    return bytes(SideChannelManager([engine, parameters]).generate_side_channel_messages())


def rewrite(data):
    """The message as ML-Agents' classes write it, with only the fields that they know."""
    message = UnityMessageProto.FromString(data)
    message.DiscardUnknownFields()
    return message.SerializeToString()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    game, trainer = ((folder / name).read_bytes() for name in ("game", "trainer"))
    answers = {
        "schema": schema(),
        "read_game": read_game(game),
        "read_trainer": read_trainer(trainer),
        "side_channels": side_channels(),
        "game": rewrite(game),
        "trainer": rewrite(trainer),
    }
    (folder / "answers").write_bytes(pickle.dumps(answers))
