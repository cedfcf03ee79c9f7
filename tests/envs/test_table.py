from pathlib import Path

import pytest

from mlrl.core.errors import InputError
from mlrl.envs.sequence import SeriesSettings
from mlrl.envs.table import read_column

VALUES = [1200.5, -3.25, 40.0, 0.75]
CLEAN = "day,level\nMon,1200.5\nTue,-3.25\nWed,40\nThu,0.75\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.partition("\n")[2],
        "Levels in 2024,\n,\n" + CLEAN + ",\n\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
        'day,level\nMon,"$1,200.50"\nTue,($3.25)\nWed,$40.00\nThu,$0.75\n',
        "day;level\nMon;1.200,5\nTue;\N{MINUS SIGN}3,25\nWed;4,0E+01\nThu;,75\n",
        "level\n1200,5\n-3,25\n40\n0,75\n",
        "1200.5\n-3.25\n40\n.75",
    ],
)
def test_a_spreadsheets_file_reads_like_a_clean_one(text):
    assert read_column(text, "a.csv", None, None).tolist() == VALUES


@pytest.mark.parametrize("column", ["water level", " Water  Level", "3"])
def test_a_column_is_picked_by_heading_or_number(column):
    text = "day,rain,Water level\nMon,1,5\nTue,2,6\nWed,3,7\n"
    assert read_column(text, "a.csv", column, None).tolist() == [5, 6, 7]


def test_the_decimal_mark_can_be_given():
    text = "day;level\nMon;1.200\nTue;3.250\n"
    assert read_column(text, "a.csv", None, "comma").tolist() == [1200, 3250]
    assert read_column(text, "a.csv", None, "point").tolist() == [1.2, 3.25]


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        ("", None, "no column of numbers"),
        (CLEAN.replace("40", ""), None, "line 4: the value is missing"),
        (CLEAN.replace("40", "#N/A"), None, "line 4: '#N/A' is not a number"),
        (CLEAN.replace("1200.5", "#N/A"), None, "line 2: '#N/A' is not a number"),
        (CLEAN.replace("1200.5", ""), None, "line 2: the value is missing"),
        (CLEAN + "Total,1238\n", None, "line 6: 'Total' is no part of the series"),
        (CLEAN, "levle", "Did you mean 'level'"),
        ("rain,level\n1,2\n3,4\n5,6\n", None, "Set env.column to one of: rain, level"),
        ("x,x\n1,2\n3,4\n5,6\n", "x", "Set env.column to 1 or 2"),
        ("day;level\nMon;1.200\nTue;3.250\n", None, "line 2: '1.200' can be read in two ways"),
    ],
)
def test_the_message_names_the_cause(text, column, words):
    with pytest.raises(InputError, match=words):
        read_column(text, "a.csv", column, None)


def test_a_byte_order_mark_and_windows_line_ends_are_read_and_other_encodings_named():
    text = "höhe\r\n" + "".join(f"{n}\r\n" for n in range(20))
    for encoding in ("utf-8-sig", "utf-16"):
        Path("a.csv").write_bytes(text.encode(encoding))
        assert SeriesSettings(path="a.csv", column="höhe").data.items.tolist() == list(range(20))
    Path("a.csv").write_bytes(text.encode("cp1252"))
    with pytest.raises(InputError, match="not UTF-8 text, from line 1"):
        SeriesSettings(path="a.csv").check()
    with pytest.raises(InputError, match="does not exist"):
        SeriesSettings(path="b.csv").check()


@pytest.mark.parametrize(
    "text", ["date,price\n2024-01-01,about 3\n2024-01-02,4\n2024-01-03,5\n2024-01-04,6", "x\ninf\n1\n2\n3"]
)
def test_a_spoilt_first_value_is_not_taken_for_a_heading(text):
    with pytest.raises(InputError, match=r"line 2: .* is not a number"):
        read_column(text, "a.csv", None, None)
