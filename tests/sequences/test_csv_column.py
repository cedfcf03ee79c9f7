from pathlib import Path

import pytest

from mlrl.core.errors import InputError
from mlrl.sequences.csv_column import read_column
from mlrl.sequences.settings import SeriesSettings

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


LEVELS = [1200.5, 1310.25, 980.75, 1044.5, 1150.25, 899.5, 1002.75]


def table(labels, heading="date,level"):
    return (
        "\n".join([heading, *(f"{label},{level}" for label, level in zip(labels, LEVELS, strict=True))])
        + "\n"
    )


DAYS = [f"2023-05-0{day}" for day in range(1, 8)]
DATED = table(DAYS)
WEEK = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("Gauge,12\nHeight,40.5\n\n" + DATED, None),
        (table(DAYS, "date,level\nyyyy-mm-dd,m3/s"), "level"),
        (table(DAYS, "date,level\n,-"), None),
        (table(DAYS, "Levels\n,level"), None),
        (table(DAYS, "date,2023"), None),
        (table(DAYS, "Levels\ndate (UTC+1),level"), None),
        (table(DAYS, "date,7-day level"), None),
        (table([f"Total,{day}" for day in DAYS], "kind,date,level"), None),
        (table([f"{'wet' * (n == 3)},{day}" for n, day in enumerate(DAYS)], "note,date,level"), None),
        (table([f"{day},{n or ''}" for n, day in enumerate(DAYS)], "date,rain,level"), "level"),
        (
            table(["29/1/2023", "30/1/2023", "31/1/2023", "1/2/2023", "2/2/2023", "1/3/2023", "1/1/2024"]),
            None,
        ),
        (table(["Oct 2022", "Nov 2022", "Dec 2022", "Jan 2023", "Feb 2023", "Mar 2023", "Apr 2023"]), None),
        (
            table(
                [f"2023-10-29 {time}" for time in ["1:00", "1:30", "2:00", "2:30", "2:00", "2:30", "3:00"]]
            ),
            None,
        ),
        (table(["Q3", "Q4", "Q1", "Q2", "Q3", "Q4", "Q1"]), None),
        ("Aa, lower gauge\nlevel\n" + "\n".join(map(str, LEVELS)).replace(".", ","), None),
    ],
)
def test_what_stands_around_a_series_is_not_read_into_it(text, column):
    assert read_column(text, "a.csv", column, None).tolist() == LEVELS


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        (DATED.replace("2023-05-04", "Zwischensumme"), None, "line 5: 'Zwischensumme' is no part"),
        (DATED.replace("2023-05-04", "2023 Total"), None, "line 5: '2023 Total' is no part"),
        (DATED.replace("2023-05-01", ""), None, "line 2: '1200.5' is no part .* have a date"),
        ("date,a,b\n2023-05-01,shut,\n2023-05-02,1,2\n2023-05-03,1,2\n2023-05-04,1,2", "a", "line 2: 'shut'"),
        (DATED + "Printed on 1 June 2023", None, "line 9: 'Printed on 1 June 2023' is no part"),
        (DATED.replace("1044.5", "1,044.5"), None, "line 5: '044.5' is a cell too many"),
        (DATED.replace(".", ","), "level", "line 1: the rows have more cells than headings"),
        (table(WEEK) + f"Gesamt,{sum(LEVELS)}", None, "line 9: '7588.5' is the total of the rows above"),
        (table(WEEK, "day,2023"), None, "line 1: '2023' may be a heading or a value"),
        (table(DAYS[::-1]), None, "line 3: '2023-05-06' is earlier than the row above"),
        (table(sorted(DAYS, key=lambda day: day == DAYS[2])), None, "line 8: '2023-05-03' is earlier"),
        (table(f"5/{day}/23" for day in range(14, 7, -1)), None, "line 3: '5/13/23' is earlier"),
        (table(range(2023, 2016, -1), "year,level"), "level", "line 3: '2022' is earlier"),
        ("t level\n1 300.5\n2 310.5\n3 290.5", None, "line 2: '1 300.5' may be one number or two"),
        ("day\tsales\nMon\t1.200\nTue\t3.250", None, "line 2: '1.200' can be read in two ways"),
        ("sales\n990\n1.200\n3.250", None, "line 3: '1.200' can be read in two ways"),
        ("level\nabout 1.5\n2.5\n3.5\n4.5", None, "line 2: 'about 1.5' is not a number"),
    ],
)
def test_a_row_that_is_unlike_the_others_is_refused(text, column, words):
    with pytest.raises(InputError, match=words):
        read_column(text, "a.csv", column, None)


def test_three_decimals_between_commas_are_a_fraction():
    assert read_column("day,x\nMon,1.200\nTue,3.250", "a.csv", None, None).tolist() == [1.2, 3.25]
