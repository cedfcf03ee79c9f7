"""Reads records of ML-Agents 0.11 and earlier, which are a bare `AgentInfo` with fields that were later
removed."""

from typing import Any

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from mlrl.envs.unity.protocol.messages import AgentInfoActionPair, Proto

_PAIR_FIELDS = {1, 2}
_VECTOR, _IMAGES, _ACTION = 1, 2, 4
_CAMERAS = 4
_WIDTH, _HEIGHT, _GREY = 1, 2, 3
_PNG = 1


def is_legacy(record: bytes) -> bool:
    return any(field.field_number not in _PAIR_FIELDS for field in _unknown(Empty.FromString(record)))


def camera_shapes(brain: Proto) -> list[tuple[int, int, int]]:
    """The height, width and channels of each camera. Legacy files store them only in the header."""
    shapes = []
    for camera in _retired(brain, _CAMERAS):
        fields = {field.field_number: field.data for field in _unknown(Empty.FromString(camera))}
        height, width = fields.get(_HEIGHT), fields.get(_WIDTH)
        if not (isinstance(height, int) and isinstance(width, int) and max(height, width) < 2**31):
            raise DecodeError
        shapes.append((height, width, 1 if fields.get(_GREY) else 3))
    return shapes


def convert(record: bytes, cameras: list[tuple[int, int, int]]) -> bytes:
    """The record as an `AgentInfoActionPair`, with the cameras first and the vector last."""
    pair = AgentInfoActionPair()
    info = pair.agent_info
    info.ParseFromString(record)
    for shape, png in zip(cameras, _retired(info, _IMAGES), strict=False):
        info.observations.add(shape=shape, compression_type=_PNG, compressed_data=png)
    if vector := _floats(info, _VECTOR):
        info.observations.add(shape=[len(vector)], float_data={"data": vector})
    pair.action_info.vector_actions_deprecated.extend(_floats(info, _ACTION))
    pair.DiscardUnknownFields()
    return pair.SerializeToString()


def _unknown(message: Proto) -> Any:
    return UnknownFieldSet(message)


def _retired(message: Proto, number: int) -> list[bytes]:
    fields = _unknown(message)
    return [field.data for field in fields if field.field_number == number and isinstance(field.data, bytes)]


def _floats(message: Proto, number: int) -> list[float]:
    packed = b"".join(_retired(message, number))
    return np.frombuffer(packed, "<f4", len(packed) // 4).tolist()
