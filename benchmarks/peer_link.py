"""Proves mlrl's end of Unity's protocol against ML-Agents 1.1.0. Linux only.

    python benchmarks/peer_link.py PEER 3DBall.yaml [--seeds 1]

PEER is an environment that has `mlagents-learn`; docs/results.md says how to make one. First each side reads
the other's messages. Then `mlagents-learn` trains on `mlrl player` until its mean reward is 90. It listens
on every interface, so it gets a network namespace of its own. Finished seeds are kept in outputs/peer_link/
and are not run again.
"""

import argparse
import dataclasses
import json
import os
import pickle
import re
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from google.protobuf import descriptor_pool
from google.protobuf.descriptor import Descriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from speed.processes import ISOLATED

from mlrl.core.samplers import Constant, Gaussian, MultiRange, Uniform
from mlrl.core.specs import ActionSpec, Sensor
from mlrl.core.steps import Actions, Steps
from mlrl.envs.base import Stat
from mlrl.envs.unity import side_channels
from mlrl.envs.unity.protocol import decode, encode
from mlrl.envs.unity.protocol.messages import UnityMessage
from mlrl.utils.files import write_json

RESULTS = Path(__file__).resolve().parents[1] / "outputs" / "peer_link"
GOAL = 90
KEY = "Mixed?team=1"
ACTIONS = ActionSpec(2, (3, 2))
SENSORS = (
    Sensor((5,), "vector", goal=True),
    Sensor((4, 3), "entities"),
    Sensor((1, 4, 6), "float image"),  # With more channels ML-Agents reads Unity's order wrongly.
    *(Sensor((channels, 4, 6), "png", "uint8") for channels in (1, 3, 5)),
)


def same_fields(ours: Descriptor, theirs: Descriptor) -> int:
    """Checks each field's number, name, type and repetition, and counts them."""
    count = len(ours.fields)
    for field in ours.fields:
        other = theirs.fields_by_number[field.number]
        kind = other.TYPE_INT32 if other.type == other.TYPE_ENUM else other.type
        assert (field.name, field.type, field.is_repeated) == (other.name, kind, other.is_repeated), (
            field.name
        )
        if field.message_type:
            count += same_fields(field.message_type, other.message_type)
    return count


def cross_read(peer: Path) -> None:
    rng = np.random.default_rng(0)
    steps = Steps.of(
        np.array([3, 70_000, 3, 0]),
        [rng.integers(256, size=(4, *sensor.shape)).astype(sensor.dtype) for sensor in SENSORS],
        action_mask=np.array([[1, 1, 1, 1, 1], [1, 1, 1, 1, 1], [0, 1, 1, 1, 0], [1, 0, 0, 0, 1]], bool),
        reward=rng.normal(size=4),
        terminated=np.array([1, 0, 0, 0]),
        truncated=np.array([0, 1, 0, 0]),
        group=np.array([1, 0, 1, 300]),
        group_reward=rng.normal(size=4),
    )
    actions = Actions(np.float32([[0.5, -1], [0, 0.25]]), np.array([[2, 0], [0, 1]]))
    game, trainer = UnityMessage(), UnityMessage()
    game.unity_output.rl_initialization_output.brain_parameters.append(encode.write_brain(KEY, ACTIONS))
    game.unity_output.rl_output.agentInfos[KEY].MergeFrom(encode.write_steps(steps, SENSORS))
    game.unity_output.rl_output.side_channel = side_channels.write_stat(Stat("Goals", 2.5, "sum"))
    trainer.unity_input.rl_input.agent_actions[KEY].MergeFrom(encode.write_actions(actions))
    with TemporaryDirectory() as folder:
        Path(folder, "game").write_bytes(game.SerializeToString())
        Path(folder, "trainer").write_bytes(trainer.SerializeToString())
        script = Path(__file__).with_name("peer_codec.py")
        subprocess.run([*ISOLATED, peer / "bin" / "python", script, folder], check=True)
        theirs = pickle.loads(Path(folder, "answers").read_bytes())

    pool = descriptor_pool.Default()  # Where `mlagents_envs` puts its messages, beside ours.
    for file in FileDescriptorSet.FromString(theirs["schema"]).file:
        pool.Add(file)
    fields = same_fields(
        UnityMessage.DESCRIPTOR, pool.FindMessageTypeByName("communicator_objects.UnityMessageProto")
    )
    print(f"All {fields} fields that mlrl uses match ML-Agents' schema.")

    seen = theirs["read_game"]
    for sensor, sent, read in zip(SENSORS, steps.obs, seen.pop("obs"), strict=True):
        np.testing.assert_allclose(read, sent / (255 if sensor.dtype == "uint8" else 1), atol=1e-6)
    assert seen == {
        "actions": [2, 3, 2],
        "goals": [1, 0, 0, 0, 0, 0],
        "forbidden": [branch.tolist() for branch in np.hsplit(~steps.action_mask[2:], [3])],
        "interrupted": [False, True],
        "stats": {"Goals": (2.5, 2)},
        "agent_id": steps.agent.tolist(),
        "reward": steps.reward.tolist(),
        "group_id": steps.group.tolist(),
        "group_reward": steps.group_reward.tolist(),
    }
    assert theirs["read_trainer"] == [
        [[0.5, -1], [2, 0], [0.5, -1, 2, 0]],
        [[0, 0.25], [0, 1], [0, 0.25, 0, 1]],
    ]
    print("ML-Agents reads mlrl's observations, masks, endings, groups, statistics and actions.")

    infos = UnityMessage.FromString(theirs["game"]).unity_output.rl_output.agentInfos[KEY]
    lists = UnityMessage.FromString(theirs["trainer"]).unity_input.rl_input.agent_actions
    read = (
        decode.read_steps(infos, decode.read_sensors(infos.value[0]), ACTIONS.choices),
        decode.read_actions(lists[KEY], ACTIONS),
    )
    np.testing.assert_equal(
        *([dataclasses.asdict(each) for each in side] for side in (read, (steps, actions)))
    )
    parameters = {
        "a": Constant(value=1.5),
        "b": Uniform(seed=7, min_value=1, max_value=2),
        "c": Gaussian(seed=7, mean=3, st_dev=4),
        "d": MultiRange(seed=7, intervals=((1, 2), (5, 8))),
    }
    frames = side_channels.read_frames(theirs["side_channels"])
    payloads = [body for channel, body in frames if channel == side_channels.PARAMETERS]
    assert dict(map(side_channels.read_parameter, payloads)) == parameters
    written = b"".join(side_channels.write_parameter(name, each, 7) for name, each in parameters.items())
    assert side_channels.write_engine(84, 80, 5, 20.0, -1, 60) + written == theirs["side_channels"]
    print("mlrl reads ML-Agents' messages, and their engine and parameter channels are equal byte for byte.")


def train(peer: Path, config: Path, seed: int) -> dict[str, float]:
    """The first summary that reaches the goal, or else the last."""
    player = RESULTS / "player.x86_64"
    player.write_text('#!/bin/sh\nexec "$MLRL_PYTHON" -m mlrl player env=3dball "$@"\n')
    player.chmod(0o755)
    flags = [f"--env={player}", f"--results-dir={RESULTS}", f"--run-id={seed}", f"--seed={seed}", "--force"]
    command = [*ISOLATED, peer / "bin" / "mlagents-learn", config, "--no-graphics", *flags]
    variables = os.environ | {"MLRL_PYTHON": sys.executable, "PYTHONUNBUFFERED": "1"}
    result, lines = None, []
    with subprocess.Popen(
        command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as trainer:
        for line in trainer.stdout:
            lines.append(line)
            summary = re.search(r"Step: (\d+)\. Time Elapsed: (\S+) s\. Mean Reward: (\S+)\. ", line)
            if summary and not (result and result["reward"] >= GOAL):
                result = dict(zip(("step", "seconds", "reward"), map(float, summary.groups()), strict=True))
                print(f"  {line.strip()}", flush=True)
                if result["reward"] >= GOAL:
                    trainer.send_signal(signal.SIGINT)
    if result is None or (trainer.returncode and result["reward"] < GOAL):
        sys.exit("mlagents-learn failed:\n" + "".join(lines[-20:]))
    return result


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("peer", type=Path)
    parser.add_argument("config", type=Path, help="Unity's config/ppo/3DBall.yaml")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    cross_read(options.peer)
    RESULTS.mkdir(parents=True, exist_ok=True)
    rewards = []
    for seed in range(options.seeds):
        record = RESULTS / f"{seed}.json"
        if not record.exists():
            write_json(record, train(options.peer, options.config, seed))
        result = json.loads(record.read_text())
        rewards.append(result["reward"])
        print(
            f"Seed {seed}: a mean reward of {result['reward']:.1f} at step {result['step']:,.0f}.", flush=True
        )
    return int(any(reward < GOAL for reward in rewards))


if __name__ == "__main__":
    sys.exit(main())
