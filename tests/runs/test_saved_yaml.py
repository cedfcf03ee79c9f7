from pathlib import Path

import pytest

from mlrl.core.errors import InputError
from mlrl.runs.folder import RunFolder
from tests.support.mlflow import start_run

ODD = [
    "a\nb: c\n\nd",
    "word " * 60,
    "${x}",
    "???",
    "1e3",
    1e-5,
    [],
    [{"a": [1]}],
    {"2048": {"é x": None}},
    "&a",
    "",
]


ODD += [0, 12, 0.5, 1e22, "010", "null", "No", "run-1", "e5", "a_b/c.d"]


def test_the_quick_config_is_the_config():
    odd = {f"key{number}": value for number, value in enumerate(ODD)}
    folder = start_run("a", env=odd, behaviors={"3DBall": odd, "(x)": odd, "z": {}}, **odd)
    assert folder.quick_config() == folder.config()
    assert folder.quick_config()["env"] == odd


@pytest.mark.parametrize(
    "text", ["# mine\nrun: &a {id: x}\n\nenv: *a\n", "\ufeffrun:\r\n    id: x\r\n    root: y\r\n"]
)
def test_a_config_that_was_edited_by_hand_is_read(text):
    folder = start_run("a")
    folder.config_path.write_bytes(text.encode())
    assert folder.quick_config() == folder.config()


def test_damage_is_named_with_its_line():
    Path("config.yaml").write_text("run:\n  id: a\n  id: b\n")
    with pytest.raises(InputError, match=r"config\.yaml, line 3"):
        RunFolder(Path()).quick_config()
