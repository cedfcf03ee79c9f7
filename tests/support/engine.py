"""A stand-in for a Unity build that obeys the engine's settings. Run it through `engine_build`."""

import json
import struct
import sys
from pathlib import Path

from mlrl.core.samplers import to_sampler
from mlrl.envs import ENVIRONMENTS
from mlrl.envs.unity import player, side_channels
from tests.support.players import launcher

_FORMATS = [
    ("size", "<2i"),
    ("quality", "<i"),
    ("time_scale", "<f"),
    ("target_rate", "<i"),
    ("capture_rate", "<i"),
]


def engine_build(folder, *, gravity_in_update=False):
    """3DBall. With `gravity_in_update`, gravity is applied once a frame, so a high time scale weakens it."""
    root = str(Path(__file__).resolve().parents[2])
    start = f"import sys; sys.path.append({root!r}); from tests.support.engine import main; main()"
    return launcher(folder, [sys.executable, "-c", start, Path(folder, "engine.jsonl"), gravity_in_update])


def engine_settings(folder):
    """What each launch was told, and its `arguments`."""
    return [json.loads(line) for line in Path(folder, "engine.jsonl").read_text().splitlines()]


def main():
    record, faulty, *arguments = sys.argv[1:]

    def apply(client, data):
        told = {}
        for channel, body in side_channels.read_frames(data):
            if channel == side_channels.ENGINE:
                name, layout = _FORMATS[body[0]]
                told[name] = list(struct.unpack(layout, body[4:]))
        if told:
            with Path(record).open("a") as file:
                print(json.dumps(told | {"arguments": arguments}), file=file)
            if faulty == "True":
                client._env.set_parameters({"gravity": to_sampler(9.81 / told["time_scale"][0])})

    player._ProtocolClient._apply_parameters = apply
    player.play(ENVIRONMENTS.validate("3dball"), int(arguments[arguments.index("--mlagents-port") + 1]))
