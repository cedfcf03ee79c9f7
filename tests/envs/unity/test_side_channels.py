import os
import struct
import sys
from pathlib import Path
from uuid import UUID

import pytest

from mlrl.core.errors import InputError
from mlrl.core.samplers import Constant, Gaussian, MultiRange, Uniform
from mlrl.envs.base import Stat
from mlrl.envs.unity import side_channels
from mlrl.envs.unity.settings import UnitySettings
from mlrl.envs.unity.side_channels import read_frames, read_parameter, write_frame, write_parameter
from mlrl.utils.imports import TRUSTED_VARIABLE, trust_command_line
from tests.support.wire import brain, info

CHANNEL = UUID("621f0a70-4f87-11ea-a6bf-784f4387d1f7")
MODULE = f"""
import pathlib, uuid
from mlrl.envs.base import Stat
from mlrl.envs.unity.side_channels import SideChannel

pathlib.Path("imported").touch()

class Parrot(SideChannel):
    id = uuid.UUID("{CHANNEL}")

    def __init__(self):
        self.outbox = [b"hello"]

    def receive(self, payload):
        self.outbox.append(payload.upper())
        return [Stat("Heard", len(payload))]

    def send(self):
        outbox, self.outbox = self.outbox, []
        return outbox

class Nameless(SideChannel):
    pass
"""


def payloads(reply, channel):
    return [body for each, body in read_frames(reply.unity_input.rl_input.side_channel) if each == channel]


def parameters(reply):
    return dict(map(read_parameter, payloads(reply, side_channels.PARAMETERS)))


@pytest.fixture
def module(tmp_path, monkeypatch):
    (tmp_path / "my_channels.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv(TRUSTED_VARIABLE, "")
    trust_command_line(["eval", "somebody-elses-run"])
    yield
    sys.modules.pop("my_channels", None)


def test_the_first_reply_sets_the_engine_with_ids_in_dotnet_order(start, dial, port):
    _, reply = dial(start(port=port, width=640, height=480, time_scale=2.5)).connect()
    assert reply.unity_input.rl_input.side_channel.startswith(bytes.fromhex("2c3451e9 7e4f ea11"))
    assert payloads(reply, side_channels.ENGINE) == [
        struct.pack("<iii", 0, 640, 480),
        struct.pack("<ii", 1, 5),
        struct.pack("<if", 2, 2.5),
        struct.pack("<ii", 3, -1),
        struct.pack("<ii", 4, 60),
    ]
    assert not payloads(reply, UUID("b664a4a9-d86f-5a5f-95cb-e8353a7e8356")), "no telemetry"


@pytest.mark.parametrize(
    ("sampler", "body"),
    [
        (Constant(value=2), "00000000 00000040"),
        (Uniform(seed=9, min_value=1, max_value=2), "01000000 09000000 00000000 0000803f 00000040"),
        (Gaussian(seed=9, mean=1, st_dev=2), "01000000 09000000 01000000 0000803f 00000040"),
        (MultiRange(seed=9, intervals=[(1, 2)]), "01000000 09000000 02000000 02000000 0000803f 00000040"),
    ],
)
def test_parameters_as_bytes(sampler, body):
    payload = b"\1\0\0\0g" + bytes.fromhex(body)
    head = bytes.fromhex("1e894c53 0f81 ea11 a9d0822485860400") + struct.pack("<i", len(payload))
    assert write_parameter("g", sampler, 9) == head + payload
    assert read_parameter(payload) == ("g", sampler)


def test_a_value_beyond_float32_is_bad_input():
    with pytest.raises(InputError, match="'mass' is 1e"):
        write_parameter("mass", Constant(value=1e40), 0)


def test_parameters_precede_the_first_episode_and_only_changes_follow(start, dial, port):
    env = start(port=port)
    env.set_parameters({"mass": Uniform(), "scale": Uniform(), "gravity": Constant(value=3)})
    game = dial(env)
    first = parameters(game.connect()[1])
    assert first["gravity"] == Constant(value=3)
    assert first["mass"].seed != first["scale"].seed, "or the two would always be drawn alike"
    env.set_parameters({"mass": Uniform(), "gravity": Constant(value=4)})
    game.step([info(0)], [brain()])
    assert parameters(game.reply()) == {"gravity": Constant(value=4)}, "resending restarts a sampler"
    game.step([info(0)])
    assert not game.reply().unity_input.rl_input.side_channel


def test_statistics_arrive_among_unknown_and_broken_frames(game):
    stats = UUID("a1d8f7b7-cec8-50f9-b78b-d3e165a78520")
    data = write_frame(CHANNEL, b"unknown") + write_frame(stats, b"\x09short")
    data += b"".join(write_frame(stats, b"\3\0\0\0a/b" + struct.pack("<fi", 0.5, kind)) for kind in range(4))
    frame = game.step([info(0)], [brain()], data + write_frame(stats, b"cut off")[:-1])
    assert frame.stats == [Stat("a/b", 0.5, kind) for kind in ("mean", "last", "sum", "mean")]


@pytest.mark.usefixtures("module")
def test_a_custom_channel_sends_and_receives(start, dial, port, monkeypatch):
    monkeypatch.setenv(TRUSTED_VARIABLE, "my_channels")
    game = dial(start(port=port, side_channels=["my_channels:Parrot"]))
    assert payloads(game.connect()[1], CHANNEL) == [b"hello"]
    assert game.step([info(0)], [brain()], write_frame(CHANNEL, b"abc")).stats == [Stat("Heard", 3)]
    assert payloads(game.reply(), CHANNEL) == [b"ABC"]


@pytest.mark.usefixtures("module")
@pytest.mark.parametrize("location", ["my_channels:Parrot", "my_channels.Parrot", "my_channels.x:Parrot"])
def test_a_file_cannot_have_a_channels_module_imported(location):
    settings = UnitySettings(side_channels=[location])
    for use in (settings.check, lambda: settings.build(0)):
        with pytest.raises(InputError, match=f"env.side_channels.*({TRUSTED_VARIABLE}|module:Class)"):
            use()
    assert not Path("imported").exists()


@pytest.mark.usefixtures("module")
@pytest.mark.parametrize(
    "typed",
    [
        ["env.side_channels=[my_channels:Parrot]"],
        ["env.side_channels=['a:B', 'my_channels:Parrot']"],
        ["learn", "--set", "env.side_channels=[my_channels:Parrot]"],
        ["learn", "--set=env.side_channels=[my_channels:Parrot]"],
    ],
)
def test_the_command_line_can_import_a_channels_module(typed):
    trust_command_line(typed)
    UnitySettings(side_channels=["my_channels:Parrot"]).check()
    assert os.environ[TRUSTED_VARIABLE] == "my_channels", "for the workers of a sweep"


@pytest.mark.usefixtures("module")
@pytest.mark.parametrize("location", ["os:abort", "my_channels:Nameless", "my_channels:Missing"])
def test_only_a_side_channel_is_ever_called(location, monkeypatch):
    monkeypatch.setenv(TRUSTED_VARIABLE, "my_channels")
    with pytest.raises(InputError, match="is not a subclass of SideChannel"):
        UnitySettings(side_channels=[location]).check()
