from pathlib import Path

import pytest

from mlrl.core.errors import StorageError
from mlrl.utils import files
from tests.support.disks import locked


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(files, "_RETRY_SECONDS", (0, 0, 0))


def test_a_locked_file_is_replaced_or_removed_once_it_is_unlocked(monkeypatch):
    path = Path("model")
    locked(monkeypatch, "replace", times=3)
    locked(monkeypatch, "unlink", times=4)
    files.write_text(path, "new")
    assert path.read_text() == "new"
    files.remove(path)
    assert not list(Path().iterdir())


def test_a_file_that_stays_locked_is_reported_and_kept(monkeypatch):
    Path("model").write_text("old")
    locked(monkeypatch, "replace", times=4)
    with pytest.raises(StorageError, match=r"^model cannot be written: .* open in another program"):
        files.write_text(Path("model"), "new")
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


@pytest.mark.parametrize(
    "text", ["..", ".", "", "../x", "/etc/x", r"..\x", "C:x", "a\0b", "x. ", "NUL", "con.onnx", "Com1"]
)
def test_no_name_leaves_its_folder_or_means_a_device(text):
    name = files.file_name(text)
    assert name != text and Path("runs", name).resolve().parent == Path("runs").resolve()
    assert not set(name) & set("\\:") and name.lower().split(".")[0] not in ("nul", "con", "com1")


def test_ordinary_names_stay():
    names = ["3DBall", "Console", "null", "v1.2 é"]
    assert list(map(files.file_name, names)) == names
