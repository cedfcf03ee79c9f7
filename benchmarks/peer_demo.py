"""Has ML-Agents 1.1.0 load a recording that mlrl wrote, and compares every value.

    python benchmarks/peer_demo.py PEER

PEER is an environment that has `mlagents`; docs/results.md says how to make one.
"""

import argparse
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions, Steps
from mlrl.demos import DemoWriter

RECORDS, EPISODE = 50, 8
SPEC = BehaviorSpec(
    (Sensor((5,)), Sensor((2,), goal=True), Sensor((4, 3)), Sensor((3, 4, 6), dtype="uint8")),
    ActionSpec(2, (3, 2)),
)
LOAD = """
import sys
import numpy as np
from mlagents.trainers.buffer import BufferKey
from mlagents.trainers.demo_loader import demo_to_buffer
from mlagents.trainers.trajectory import ObsUtil

spec, buffer = demo_to_buffer(sys.argv[1], 1)
keys = ("CONTINUOUS_ACTION", "DISCRETE_ACTION", "ENVIRONMENT_REWARDS", "DONE")
np.savez(
    sys.argv[2],
    actions=[spec.action_spec.continuous_size, *spec.action_spec.discrete_branches],
    goals=[each.observation_type.value for each in spec.observation_specs],
    **{key.lower(): np.array(buffer[BufferKey[key]]) for key in keys},
    **{f"sensor_{i}": np.array(buffer[ObsUtil.get_name_at(i)]) for i in range(len(spec.observation_specs))},
)
"""


def recording() -> tuple[Steps, Actions]:
    rng = np.random.default_rng(0)
    obs = [(rng.random((RECORDS, *sensor.shape)) * 256).astype(sensor.dtype) for sensor in SPEC.sensors]
    steps = Steps.of(
        np.zeros(RECORDS),
        obs,
        choices=SPEC.actions.choices,
        reward=rng.random(RECORDS),
        terminated=np.arange(RECORDS) % EPISODE == EPISODE - 1,
    )
    continuous = rng.uniform(-1, 1, (RECORDS, 2)).astype(np.float32)
    actions = Actions(continuous, rng.integers(SPEC.actions.branches, size=(RECORDS, 2)))
    actions.continuous[steps.ending] = actions.discrete[steps.ending] = 0
    return steps, actions


def expected(steps: Steps, actions: Actions) -> dict[str, np.ndarray]:
    """ML-Agents pairs each observation with the action before it, as it does for Unity's own files."""
    images = [values / 255 if values.dtype == np.uint8 else values for values in steps.obs]
    return {
        "actions": np.array([SPEC.actions.continuous, *SPEC.actions.branches]),
        "goals": np.array([sensor.goal for sensor in SPEC.sensors], int),
        "continuous_action": np.pad(actions.continuous[:-2], ((1, 0), (0, 0))),
        "discrete_action": np.pad(actions.discrete[:-2], ((1, 0), (0, 0))),
        "environment_rewards": steps.reward[1:],
        "done": steps.ending[1:],
        **{f"sensor_{index}": values[:-1] for index, values in enumerate(images)},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, metavar="PEER")
    python = parser.parse_args().peer / "bin" / "python"
    steps, actions = recording()
    with TemporaryDirectory() as folder:
        demo, answers = Path(folder, "Mixed.demo"), Path(folder, "answers.npz")
        with demo.open("wb") as file, DemoWriter(file, "Mixed", SPEC) as writer:
            writer.record(steps, actions)
        subprocess.run([python, "-c", LOAD, demo, answers], check=True)
        with np.load(answers) as loaded:
            for name, values in expected(steps, actions).items():
                assert loaded[name].shape == values.shape, name
                np.testing.assert_allclose(loaded[name], values, rtol=1e-6, err_msg=name)
                print(f"{name:<22}{list(values.shape)} equal")


if __name__ == "__main__":
    main()
