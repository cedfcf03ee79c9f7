"""The limits that no file of test_bad_files or test_documents reaches."""

import re
from pathlib import Path

import numpy as np
import pytest

from mlrl.cli.main import main
from mlrl.core import limits
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.envs.unity.protocol.decode import WireError, WireSensor, read_steps
from mlrl.envs.unity.protocol.images import read_planes, write_pngs
from mlrl.envs.unity.protocol.messages import AgentInfoList
from tests.support.demos import write_demo


def test_the_page_states_every_limit():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text("utf-8")
    for name, value in vars(limits).items():
        if name.isupper() and name != "MB":
            stated = f"{value // limits.MB:,} MB" if name.endswith("BYTES") else f"{value:,}"
            assert re.search(rf"(?<![\d,]){stated}(?!,?\d)", page), name


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("-m seed=range(1000000000)", "over 10,000 combinations"),
        ("-m seed=range(101) trainer.num_epoch=range(1,101)", "over 10,000 combinations"),
        ("sweep sweep.sampler=grid trainer.num_epoch=range(1,1000000000)", "over 10,000 combinations"),
        ("sweep sweep.trials=10001", "less than or equal to 10000"),
        ("-m seed=1,2 run.workers=1025", "less than or equal to 1024"),
        ("learn --num-runs 1025", "at most 1,024"),
        ("seed=" + "1" * 10_001, "over 10,000 characters"),
        ("seed=" + "[" * 1000 + "]" * 1000, "seed"),
    ],
    ids=lambda text: text[:20],
)
def test_too_much_on_a_command_line_starts_nothing(command, words, capsys):
    assert main(command.split()) == 2
    assert words in capsys.readouterr().err
    assert not list(Path().iterdir())


def test_small_images_that_would_decode_to_gigabytes_are_refused_unread():
    shape, infos = (3, 4096, 4096), AgentInfoList()
    for _ in range(100):
        infos.value.add().observations.add(shape=shape, compression_type=1, compressed_data=b"unread")
    with pytest.raises(WireError, match="too large for one message"):
        read_steps(infos, [WireSensor(Sensor(shape, dtype="uint8"))], 0)
    with pytest.raises(ValueError, match="too many for 3 channels"):
        read_planes(write_pngs(np.zeros((3, 2, 2), np.uint8)) * 1000, (3, 2, 2))


def test_a_recording_that_decodes_to_too_much_is_refused(monkeypatch, capsys):
    write_demo(Path("a.demo"), BehaviorSpec((Sensor((3, 9, 9), dtype="uint8"),), ActionSpec(1)), 12)
    monkeypatch.setattr(limits, "DEMO_BYTES", 11 * 3 * 9 * 9)
    assert main(["demo", "info", "a.demo"]) == 2
    assert "a.demo: its records decode to over" in capsys.readouterr().err
