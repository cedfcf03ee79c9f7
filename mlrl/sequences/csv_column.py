"""One column of numbers from a CSV file. Below the headings, a row that is unlike the others is refused."""

import csv
import io
import math
import re
from collections import Counter
from itertools import pairwise, permutations
from operator import itemgetter
from statistics import mode
from typing import NamedTuple

import numpy as np

from mlrl.core.errors import InputError, suggest

_DELIMITERS = "\t;|,"  # In order of preference, since a comma may also be a decimal mark.
_MARKS = {"point": (".", ","), "comma": (",", ".")}  # The decimal mark, and the mark between thousands.
_NUMBER = r"[-+]?(?=[{0}]?\d)(\d*|[1-9]\d{{0,2}}([{1} ']\d{{3}})+)([{0}]\d*)?([eE][-+]?\d+)?"
_NUMBERS = {name: re.compile(_NUMBER.format(*marks), re.ASCII) for name, marks in _MARKS.items()}
_PLAIN = str.maketrans("\u2212\u2019\u00a0\u202f", "-'  ", "$€£¥%")  # Typeset minus, apostrophe and spaces.
_KINDS = {
    "blank": re.compile(r"^(\W*|#.*|n/?a|nan|null|none|[-+]?inf(inity)?)$", re.IGNORECASE),
    "total": re.compile(r"\b((sub)?totals?|sum|average|mean)\b", re.IGNORECASE),
    "date": re.compile(r"^\w*\W*\d|\d{4}"),  # Also Q1, or week 7.
}
_SPOILT = re.compile(r"^\W*\d|\b\d+[.,]\d")
_YEAR = re.compile(r"(19|20)\d\d")
_DATED = re.compile(r"(?<!\d)(1[5-9]|20)\d\d(?![.,]\d+$)|^\d+[-/.]\d+[-/.]\d\d\b")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE_PART = re.compile("|".join([r"\d{1,20}", *_MONTHS]))


class _CsvRow(NamedTuple):
    place: str
    cells: list[str]

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""

    def error(self, index: int, problem: str) -> InputError:
        missing = "the value is missing. Fill it in, or delete the row."
        return InputError(f"'{self.cell(index)}' {problem}" if self.cell(index) else missing, file=self.place)


def read_column(text: str, origin: str, column: str | None, decimal: str | None) -> np.ndarray:
    """Titles, headings and empty rows are passed over. A row's label is its date, or else its first cell."""
    delimiter, rows = _split(text, origin)
    sample = rows[:: -(len(rows) // 1000 + 1)]  # From the end, so that data wins a tie with headings.
    width = mode(len(row.cells) for row in sample) if rows else 0
    usual = [mode(_kind(row.cell(index)) for row in sample) for index in range(width)]
    columns = [index for index in range(width) if usual[index] == "number"]
    if not columns:
        raise InputError(f"{origin} has no column of numbers between commas, semicolons or tabs.")
    middle = sample[len(sample) // 2]
    label = next((n for n in range(width) if usual[n] == "date" and _DATED.search(middle.cell(n))), 0)
    start = _first_data_row(rows, label, None if columns == [label] else usual[label], columns)
    index, rows = _pick(origin, rows[:start], columns, column), rows[start:]
    for row in rows:
        if label != index and (_kind(row.cell(label)) != usual[label] or len(row.cells) == 1):
            shown = next(n for n in (label, *range(len(row.cells))) if row.cell(n))
            raise row.error(shown, f"is no part of the series, whose rows have a {usual[label]} and a value.")
        if any(row.cells[width:]):
            raise row.error(len(row.cells) - 1, f"is a cell too many, since other rows have {width}.")
        if width == 1 and re.search(r"\d \d", row.cell(0)):
            raise row.error(0, "may be one number or two. Put commas between columns, not spaces.")
    if label != index:
        _require_oldest_first(rows, label)
    return _numbers(rows, index, decimal, delimiter)


def _split(text: str, origin: str) -> tuple[str, list[_CsvRow]]:
    """With the delimiter that gives the most rows the same number of cells. A lone column needs none."""

    def evenness(delimiter: str) -> int:
        widths = Counter(len(row.cells) for row in _rows(text[:65_536], delimiter, origin))
        return next((count for width, count in widths.most_common(1) if width > 1), 0)

    delimiter = max(_DELIMITERS, key=evenness) if any(map(evenness, _DELIMITERS)) else ","
    lines = [row.cells[0] for row in _rows(text[:65_536], "\0", origin)]
    body = [n for n, line in enumerate(lines) if _kind(line) == "number"]
    # Under one heading, 1,5 is one number.
    lone = len(body) > len(lines) / 2 and body[0] and "," not in lines[body[0] - 1]
    return delimiter, _rows(text, "\0" if lone and delimiter == "," else delimiter, origin)


def _rows(text: str, delimiter: str, origin: str) -> list[_CsvRow]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [_CsvRow(f"{origin}, line {reader.line_num}", list(map(str.strip, cells))) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{origin}, line {reader.line_num}: {error}.") from None
    return [row for row in rows if any(row.cells)]


def _first_data_row(rows: list[_CsvRow], label: int, usual: str | None, columns: list[int]) -> int:
    """The one after the last heading. A spoilt first row is data too, so that it is refused and not lost."""
    start = 0
    for n, row in enumerate(rows):
        values = [row.cell(index) for index in columns]
        if usual not in (None, _kind(row.cell(label))):
            heading = any(_kind(cell) != "number" or _YEAR.fullmatch(cell) for cell in values)
        elif "number" in map(_kind, values) or (start and any(values) and usual in ("date", "number")):
            break
        else:
            heading = any(_kind(cell) != "blank" and not (start and _SPOILT.search(cell)) for cell in values)
        start = n + 1 if heading else start
    if not start and [bool(_YEAR.fullmatch(row.cell(columns[-1]))) for row in rows[:2]] == [True, False]:
        raise rows[0].error(columns[-1], "may be a heading or a value. Head the column with a word.")
    return start


def _pick(origin: str, headings: list[_CsvRow], columns: list[int], wanted: str | None) -> int:
    def named(row: _CsvRow) -> list[int]:
        cells = enumerate(row.cells)
        return [n for n, cell in cells if wanted and cell.casefold().split() == wanted.casefold().split()]

    ranked = [(named(row), len(row.cells), -row.cells.count("")) for row in headings]
    heading = headings[ranked.index(max(ranked))] if headings else _CsvRow(origin, [])
    if 0 < len(heading.cells) <= columns[-1]:
        raise InputError(f"{heading.place}: the rows have more cells than headings. Give each column one.")
    names = [heading.cell(index) or str(index + 1) for index in columns]
    if wanted is None and len(columns) > 1:
        listed = ", ".join(names)
        raise InputError(f"{origin} has several columns of numbers. Set env.column to one of: {listed}.")
    if len(found := named(heading) or [index for index in columns if wanted in (None, str(index + 1))]) > 1:
        indices = " or ".join(str(index + 1) for index in found)
        raise heading.error(found[0], f"heads several columns. Set env.column to {indices}.")
    if found:
        return found[0]
    hint = suggest(str(wanted), names)
    raise InputError(f"{origin} has no such column of numbers. {hint}", key="env.column", value=wanted)


def _require_oldest_first(rows: list[_CsvRow], index: int) -> None:
    """Dates must rise, whichever of their parts is the year. Times need not, as clocks are put back."""
    found = [_DATE_PART.findall(row.cell(index).lower())[:3] for row in rows]
    if len(set(map(len, found))) == 1 and all(_DATED.search(row.cell(index)) for row in rows):
        dates = [[_MONTHS.index(part) if part in _MONTHS else int(part) for part in each] for each in found]
        readings = (map(itemgetter(*order), dates) for order in permutations(range(len(found[0]))))
        falls = [next((n for n, (a, b) in enumerate(pairwise(each), 1) if b < a), 0) for each in readings]
        if all(falls):
            raise rows[max(falls)].error(index, "is earlier than the row above. Sort the rows oldest first.")


def _numbers(rows: list[_CsvRow], index: int, decimal: str | None, delimiter: str) -> np.ndarray:
    cells, marks = [row.cell(index) for row in rows], [decimal] if decimal else _MARKS
    readings = [np.array([_number(cell, mark) for cell in cells]) for mark in marks]
    if not (whole := [values for values in readings if np.isfinite(values).all()]):
        raise rows[max(map(np.isfinite, readings), key=np.sum).argmin()].error(index, "is not a number.")
    values, differing = whole[0], whole[0] != whole[-1]
    # Between commas 1.234 is a fraction, unless it stands among whole numbers.
    if differing.any() and not (delimiter == "," and all("." in cell for cell in cells)):
        advice = "can be read in two ways. Set env.decimal=point or env.decimal=comma."
        raise rows[differing.argmax()].error(index, advice)
    if np.count_nonzero(values) > 5 and values.min() >= 0 and np.isclose(values[-1], values[:-1].sum()):
        raise rows[-1].error(index, "is the total of the rows above. Delete it.")
    return values


def _number(cell: str, mark: str) -> float:
    """NaN if it is none. Currency and percent signs are dropped, and brackets mean a minus."""
    text, (point, group) = re.sub(r"^\((.*)\)$", r"-\1", cell.translate(_PLAIN).strip()), _MARKS[mark]
    digits = re.sub(f"[{group} ']", "", text).replace(point, ".")
    return float(digits) if _NUMBERS[mark].fullmatch(text) else math.nan


def _kind(cell: str) -> str:
    if any(not math.isnan(_number(cell, mark)) for mark in _MARKS):
        return "number"
    return next((kind for kind, pattern in _KINDS.items() if pattern.search(cell)), "word")
