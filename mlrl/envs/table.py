"""One column of numbers from a CSV file, as people and spreadsheets write them."""

import csv
import io
import math
import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from mlrl.core.errors import InputError, suggest

_DELIMITERS = "\t;|,"
"""Of two that split a file equally well, the earlier is meant: a comma may also be a decimal mark."""
_MARKS = {"point": (".", ","), "comma": (",", ".")}
"""The decimal mark, and the mark between thousands that goes with it."""
_NUMBERS = {
    name: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?",
        re.ASCII,
    )
    for name, (mark, group) in _MARKS.items()
}
_PLAIN = str.maketrans(
    {"\N{MINUS SIGN}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"}
    | dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}", " ")
    | dict.fromkeys("$€£¥%", "")
)
_MISSING = re.compile(r"|-+|#(n/a|[\w/]+[!?])|n/?a|nan|null|[-+]?inf(inity)?", re.IGNORECASE)
_SUMMING_UP = re.compile(r"(grand |sub)?(totals?|sum|average|mean)\b", re.IGNORECASE)


class _Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


def read_column(text: str, origin: str, column: str | None, decimal: str | None) -> np.ndarray:
    """Titles and empty rows are passed over. Any other cell that is no number is an error."""
    delimiter, rows = _split(text, origin)
    columns = _number_columns(rows)
    if not columns:
        raise InputError(f"{origin} has no column of numbers.")
    first = _first_data_row(rows, columns)
    headings, rows = rows[first - 1] if first else _Row(0, []), rows[first:]
    index = _pick(origin, headings, columns, column)
    if labels := [cell for cell in rows[-1].cells if _SUMMING_UP.match(cell)]:
        raise InputError(
            f"{origin}, line {rows[-1].line}: '{labels[0]}' is no part of the series. Delete the row."
        )
    return _numbers(origin, rows, index, decimal, delimiter)


def _first_data_row(rows: list[_Row], columns: list[int]) -> int:
    """The first with numbers where most rows have them, or one before it that only lacks a value."""

    def is_data(row: _Row) -> bool:
        cells = [row.cell(index) for index in columns]
        # A title may hold a number too.
        if (any(map(_is_number, cells)) and _filled(row) > 1) or all(map(_MISSING.fullmatch, cells)):
            return True
        # A date or a count beside a spoilt value is written as the next row's is.
        pairs = zip(map(_pattern, row.cells), map(_pattern, rows[whole].cells), strict=False)
        return _filled(row) > 1 and any("0" in own and own == other for own, other in pairs)

    whole = next((n for n, row in enumerate(rows) if all(_is_number(row.cell(i)) for i in columns)), 0)
    return next((n for n in range(whole, 1, -1) if not is_data(rows[n - 1])), min(whole, 1))


def _split(text: str, origin: str) -> tuple[str, list[_Row]]:
    """With the delimiter that gives the most rows the same number of cells. A lone column needs none."""

    def evenness(delimiter: str) -> float:
        widths = Counter(len(row.cells) for row in _rows(text[:65_536], delimiter, origin))
        width, rows = widths.most_common(1)[0] if widths else (0, 0)
        return rows if width > 1 else 0

    delimiter = max(_DELIMITERS, key=evenness)
    lone = _rows(text, "\0", origin) if delimiter == "," else []
    # Under one heading, 1,5 is one number.
    body = [row for row in lone if _NUMBERS["comma"].fullmatch(row.cells[0])]
    if (
        lone
        and len(lone) > len(body) > len(lone) / 2
        and all("," not in row.cells[0] for row in lone[: -len(body)])
    ):
        return ";", lone
    return (delimiter if evenness(delimiter) else ","), _rows(text, delimiter, origin)


def _rows(text: str, delimiter: str, origin: str) -> list[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [_Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{origin}, line {reader.line_num}: {error}.") from None
    return [row for row in rows if any(row.cells)]


def _pattern(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _filled(row: _Row) -> int:
    return sum(map(bool, row.cells))


def _number_columns(rows: list[_Row]) -> list[int]:
    sample = rows[:: len(rows) // 1000 + 1]
    counts = Counter(index for row in sample for index, cell in enumerate(row.cells) if _is_number(cell))
    return sorted(index for index, count in counts.items() if count > len(sample) / 2)


def _pick(origin: str, headings: _Row, columns: list[int], wanted: str | None) -> int:
    names = [headings.cell(index) or str(index + 1) for index in columns]
    if wanted is None:
        if len(columns) > 1:
            listed = ", ".join(names)
            raise InputError(f"{origin} has several columns of numbers. Set env.column to one of: {listed}.")
        return columns[0]
    named = [index for index, cell in enumerate(headings.cells) if _folded(cell) == _folded(wanted)]
    if len(named) > 1:
        places = " or ".join(str(index + 1) for index in named)
        raise InputError(f"{origin} has several columns headed '{wanted}'. Set env.column to {places}.")
    if named:
        return named[0]
    if wanted.isdecimal() and int(wanted) - 1 in columns:
        return int(wanted) - 1
    raise InputError(f"env.column={wanted}: {origin} has no such column of numbers. {suggest(wanted, names)}")


def _folded(heading: str) -> list[str]:
    return heading.casefold().split()


def _numbers(origin: str, rows: list[_Row], index: int, decimal: str | None, delimiter: str) -> np.ndarray:
    readings = {
        mark: np.array([_number(row.cell(index), mark) for row in rows])
        for mark in ([decimal] if decimal else _MARKS)
    }
    whole = [values for values in readings.values() if np.isfinite(values).all()]
    if not whole:
        best = max(readings.values(), key=lambda values: np.isfinite(values).sum())
        row = rows[int(np.isfinite(best).argmin())]
        fault = f"'{row.cell(index)}' is not a number" if row.cell(index) else "the value is missing"
        raise InputError(f"{origin}, line {row.line}: {fault}. Fill in a number, or delete the row.")
    differing = np.flatnonzero(whole[0] != whole[-1])
    # 1.234 is a fraction, unless semicolons show that the file comes from where it may be a thousand.
    if len(differing) and (delimiter == ";" or "," in rows[differing[0]].cell(index)):
        row = rows[differing[0]]
        raise InputError(
            f"{origin}, line {row.line}: '{row.cell(index)}' can be read in two ways. "
            "Set env.decimal=point or env.decimal=comma."
        )
    return whole[0]


def _number(cell: str, mark: str) -> float:
    """NaN if it is none. Currency and percent signs are dropped, and brackets mean a minus."""
    text = re.sub(r"^\((.*)\)$", r"-\1", cell.translate(_PLAIN).strip())
    if not _NUMBERS[mark].fullmatch(text):
        return math.nan
    point, group = _MARKS[mark]
    return float(re.sub(f"[{group} ']", "", text).replace(point, "."))


def _is_number(cell: str) -> bool:
    return any(not math.isnan(_number(cell, mark)) for mark in _MARKS)
