"""Unity's protobuf messages, built from a table.

Only field numbers reach the wire. The classes live in a pool of their own, so they share a process with
`mlagents_envs`, and no generated code ties them to one version of protobuf.
"""

from enum import IntEnum
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

SERVICE = "communicator_objects.UnityToExternalProto"
METHOD = "Exchange"
API_VERSION = "1.5.0"
EDITOR_PORT, LAST_PORT = 5004, 65535
STATUS_OK, STATUS_CLOSING = 200, 400
"""The values of `header.status`."""


class Command(IntEnum):
    STEP = 0
    RESET = 1
    QUIT = 2


Proto = Any
"""An instance of one of the message classes below, whose fields exist only at run time."""

# Each field is (number, name, type). `T[]` repeats, `T{}` maps strings to T, and enums are int32.
_SCHEMA = {
    "UnityMessage": [
        (1, "header", "Header"),
        (2, "unity_output", "UnityOutput"),
        (3, "unity_input", "UnityInput"),
    ],
    "Header": [(1, "status", "int32")],
    "UnityOutput": [(1, "rl_output", "Output"), (2, "rl_initialization_output", "InitializationOutput")],
    "UnityInput": [(1, "rl_input", "Input"), (2, "rl_initialization_input", "InitializationInput")],
    "InitializationOutput": [
        (1, "name", "string"),
        (2, "communication_version", "string"),
        (5, "brain_parameters", "BrainParameters[]"),
        (7, "package_version", "string"),
        (8, "capabilities", "Capabilities"),
    ],
    "InitializationInput": [
        (1, "seed", "int32"),
        (2, "communication_version", "string"),
        (3, "package_version", "string"),
        (4, "capabilities", "Capabilities"),
        (5, "num_areas", "int32"),
    ],
    "Capabilities": [
        (1, "baseRLCapabilities", "bool"),
        (2, "concatenatedPngObservations", "bool"),
        (3, "compressedChannelMapping", "bool"),
        (4, "hybridActions", "bool"),
        (5, "trainingAnalytics", "bool"),
        (6, "variableLengthObservation", "bool"),
        (7, "multiAgentGroups", "bool"),
    ],
    "Output": [(2, "agentInfos", "AgentInfoList{}"), (3, "side_channel", "bytes")],
    "Input": [
        (1, "agent_actions", "AgentActionList{}"),
        (4, "command", "int32"),
        (5, "side_channel", "bytes"),
    ],
    "AgentInfoList": [(1, "value", "AgentInfo[]")],
    "AgentActionList": [(1, "value", "AgentAction[]")],
    "AgentInfo": [
        (7, "reward", "float"),
        (8, "done", "bool"),
        (9, "max_step_reached", "bool"),
        (10, "id", "int32"),
        (11, "action_mask", "bool[]"),
        (13, "observations", "Observation[]"),
        (14, "group_id", "int32"),
        (15, "group_reward", "float"),
    ],
    "AgentAction": [
        (1, "vector_actions_deprecated", "float[]"),
        (6, "continuous_actions", "float[]"),
        (7, "discrete_actions", "int32[]"),
    ],
    "Observation": [
        (1, "shape", "int32[]"),
        (2, "compression_type", "int32"),
        (3, "compressed_data", "bytes"),
        (4, "float_data", "FloatData"),
        (5, "compressed_channel_mapping", "int32[]"),
        (6, "dimension_properties", "int32[]"),
        (7, "observation_type", "int32"),
        (8, "name", "string"),
    ],
    "FloatData": [(1, "data", "float[]")],
    "BrainParameters": [
        (3, "vector_action_size_deprecated", "int32[]"),
        (6, "vector_action_space_type_deprecated", "int32"),
        (7, "brain_name", "string"),
        (8, "is_training", "bool"),
        (9, "action_spec", "ActionSpec"),
    ],
    "ActionSpec": [
        (1, "num_continuous_actions", "int32"),
        (2, "num_discrete_actions", "int32"),
        (3, "discrete_branch_sizes", "int32[]"),
    ],
    "DemonstrationMeta": [
        (1, "api_version", "int32"),
        (2, "demonstration_name", "string"),
        (3, "number_steps", "int32"),
        (4, "number_episodes", "int32"),
        (5, "mean_reward", "float"),
    ],
    "AgentInfoActionPair": [(1, "agent_info", "AgentInfo"), (2, "action_info", "AgentAction")],
    # Views, which read a list's bytes as columns. A repeated message that is declared singular is merged
    # by the parser, which joins its repeated fields, and a packed array that is declared bytes stays bytes.
    "InfoColumns": [(1, "all", "MergedInfo")],
    "MergedInfo": [(11, "masks", "bytes[]"), (13, "observations", "MergedObservation")],
    "MergedObservation": [(3, "pngs", "bytes[]"), (4, "floats", "MergedFloats")],
    "MergedFloats": [(1, "chunks", "bytes[]")],
    "ActionColumns": [(1, "all", "MergedAction")],
    "MergedAction": [(1, "deprecated", "bytes[]"), (6, "continuous", "bytes[]"), (7, "discrete", "int32[]")],
}

_Field = descriptor_pb2.FieldDescriptorProto


def _declare(message: descriptor_pb2.DescriptorProto, number: int, name: str, kind: str) -> None:
    if kind.endswith("{}"):
        entry = message.nested_type.add(
            name="".join(word[0].upper() + word[1:] for word in f"{name}_entry".split("_"))
        )
        entry.options.map_entry = True
        _declare(entry, 1, "key", "string")
        _declare(entry, 2, "value", kind.removesuffix("{}"))
        kind = f"{entry.name}[]"
    label = _Field.LABEL_REPEATED if kind.endswith("[]") else _Field.LABEL_OPTIONAL
    field = message.field.add(number=number, name=name, label=label)
    kind = kind.removesuffix("[]")
    if kind.islower():
        field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
    else:
        field.type, field.type_name = _Field.TYPE_MESSAGE, kind


def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="unity.proto", package="mlrl", syntax="proto3")
    for name, fields in _SCHEMA.items():
        message = file.message_type.add(name=name)
        for field in fields:
            _declare(message, *field)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {
        name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"mlrl.{name}")) for name in _SCHEMA
    }


_CLASSES = _classes()
UnityMessage = _CLASSES["UnityMessage"]
AgentInfoList = _CLASSES["AgentInfoList"]
AgentActionList = _CLASSES["AgentActionList"]
Observation = _CLASSES["Observation"]
BrainParameters = _CLASSES["BrainParameters"]
DemonstrationMeta = _CLASSES["DemonstrationMeta"]
AgentInfoActionPair = _CLASSES["AgentInfoActionPair"]
InfoColumns = _CLASSES["InfoColumns"]
ActionColumns = _CLASSES["ActionColumns"]

CAPABILITIES = {name: name != "trainingAnalytics" for _, name, _ in _SCHEMA["Capabilities"]}
"""mlrl supports every capability except Unity's telemetry."""
