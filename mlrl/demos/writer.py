"""Writes `.demo` files as the recorder of Unity's package 3.0 does."""

import re
from dataclasses import replace
from io import BytesIO
from typing import BinaryIO, Self, cast

import numpy as np
from google.protobuf.proto import serialize_length_prefixed

from mlrl.core.specs import BehaviorSpec
from mlrl.core.steps import Actions, Steps
from mlrl.demos.file_format import API_VERSION, CHANNELS_LAST_MARK, HEADER_START, METADATA_SLOT
from mlrl.envs.unity.protocol.encode import write_actions, write_brain, write_steps
from mlrl.envs.unity.protocol.messages import AgentInfoActionPair, DemonstrationMeta

_LONGEST_NAME = 16


class DemoWriter:
    """Records one agent to a seekable stream. The caller closes the stream."""

    def __init__(self, stream: BinaryIO, behavior: str, spec: BehaviorSpec, *, name: str = "") -> None:
        self._stream = cast("BytesIO", stream)  # Protobuf's stubs ask for one, and any stream serves.
        self._start = stream.tell()
        self._spec = spec
        self._name = re.sub(r"[^A-Za-z0-9 -]", "", name or behavior)[:_LONGEST_NAME]
        self._previous = Actions(
            np.zeros((1, spec.actions.continuous), np.float32),
            np.zeros((1, len(spec.actions.branches)), np.int64),
        )
        self._records = self._endings = 0
        self._reward = 0.0
        self._closed = False
        self._write_slot(self._metadata())
        brain = write_brain(f"{behavior}?team=0", spec.actions)
        brain.MergeFromString(CHANNELS_LAST_MARK)
        serialize_length_prefixed(brain, self._stream)

    def record(self, steps: Steps, actions: Actions) -> None:
        """Append steps in time order, each with the action taken from it. A final step's action is
        ignored."""
        if self._closed or not len(steps):
            return
        # A record holds the action that led to it, and zeros at the start of an episode.
        ending = steps.ending[:, None]
        shifted = Actions(
            np.concatenate([self._previous.continuous, np.where(ending, 0, actions.continuous)]),
            np.concatenate([self._previous.discrete, np.where(ending, 0, actions.discrete)]),
        )
        no_id = np.zeros_like(steps.agent)
        infos = write_steps(replace(steps, agent=no_id, group=no_id), self._spec.sensors)
        for info, action in zip(infos.value, write_actions(shifted[:-1]).value, strict=True):
            action.ClearField("vector_actions_deprecated")
            serialize_length_prefixed(AgentInfoActionPair(agent_info=info, action_info=action), self._stream)
        self._previous = shifted[-1:]
        self._records += len(steps)
        self._endings += int(ending.sum())
        self._reward += float(steps.reward.sum(dtype=np.float64))

    def close(self) -> None:
        """Write the counts. Unity counts the episode in progress too, even when it has not begun."""
        if self._closed:
            return
        self._closed = True
        episodes = self._endings + 1
        metadata = self._metadata(
            number_steps=self._records, number_episodes=episodes, mean_reward=self._reward / episodes
        )
        self._stream.write(metadata)
        end = self._stream.tell()
        self._write_slot(metadata)
        self._stream.seek(end)
        self._stream.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _metadata(self, **counts: float) -> bytes:
        """Shorten the name if large counts would overflow the metadata slot."""
        metadata = DemonstrationMeta(api_version=API_VERSION, demonstration_name=self._name, **counts)
        while metadata.ByteSize() > METADATA_SLOT:
            metadata.demonstration_name = metadata.demonstration_name[:-1]
        return metadata.SerializeToString()

    def _write_slot(self, metadata: bytes) -> None:
        self._stream.seek(self._start)
        self._stream.write(bytes([len(metadata), *metadata]).ljust(HEADER_START, b"\0"))
