from pathlib import Path

import pytest

from mlrl.core import limits
from mlrl.core.errors import InputError
from mlrl.utils.yaml_loading import read

LAUGHS = "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 60))


def read_text(text, name="config.yaml", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return read(Path(name))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_read_as_windows_saves_them(encoding):
    assert read_text("a:\r\n  b: Zoë\r\n", encoding=encoding) == {"a": {"b": "Zoë"}}
    assert read_text('{\r\n\t"a": "Zoë"}', "a.json", encoding) == {"a": "Zoë"}


def test_names_and_interpolations_stay_as_written():
    text = "2048: ${oc.env:HOME}\nNo: 2025-01-31\n1.10: x"
    assert read_text(text) == {"2048": "${oc.env:HOME}", "No": "2025-01-31", "1.10": "x"}


def test_anchors_and_merges_work_without_a_warning(caplog):
    assert read_text("a: &a {x: 1, y: 1}\nb: {<<: *a, y: 2}")["b"] == {"x": 1, "y": 2}
    assert not caplog.text


def test_a_repeated_key_wins_and_both_lines_are_named(caplog):
    assert read_text("a:\n  x: 1\n  y: 2\n  x: 3\n") == {"a": {"x": 3, "y": 2}}
    assert "line 4: 'x' replaces the one on line 2" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:\n  b: 1\n\tc: 2\n", "line 3: YAML allows no tab"),
        ("a: 1\nb: [1\n", "line 3"),
        ("a: !!python/object/apply:os.mkdir [ran]", "line 1: the tag .* is not allowed"),
        ("? [a]\n: 1", "line 1: a key should be a name"),
        ("", "is empty"),
        ("- a", "should hold keys and values"),
        ("a: &a [*a]", "an alias holds itself"),
        ("a: " + "[" * 900, "nested too deeply"),
        (LAUGHS, "aliases included"),
        ("a: &a " + "x" * 9999 + "\nb: [" + "*a, " * 200 + "]", "aliases expand to over 1 MB"),
        (
            "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40)),
            "line 33: this is nested",
        ),
        ("a:\xa01\nb: 2", "line 1 has a no-break space"),
        ('a: "\\ud800"', "line 1: an escape stands for no character"),
        ("a: !!bool maybe", "line 1: the value is no bool"),
        ("a: 0x" + "f" * 5000, "line 1: a number has over"),
        ("a: 1\nb: \x07", "line 2: YAML allows no character"),
        ("#" * (limits.CONFIG_BYTES + 1), "too large"),
        ("a: \x00", "not UTF-8 text"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_file_is_named_with_its_fault(text, message):
    with pytest.raises(InputError, match=f"^config.yaml.*{message}"):
        read_text(text)
    assert not Path("ran").exists()


def test_a_missing_file_is_bad_input():
    with pytest.raises(InputError, match="does not exist"):
        read(Path("missing.yaml"))
