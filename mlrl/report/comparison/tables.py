"""A comparison's table, and the same as CSV, Markdown or LaTeX, in which users' text stays text."""

import csv
import io
import math
import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

from mlrl.report.comparison.compare import Comparison
from mlrl.report.comparison.runs import ScoredRun
from mlrl.report.formatting import format_interval, format_number, one_line
from mlrl.report.statistics import Estimate

ACROSS_GAMES = "All games (normalized)"
IQM = "IQM: the mean of the middle half of the runs, or of all if there are fewer than four."
_FEW_SEEDS = "If a run either solves the game or fails, do not trust one game's interval below 8 seeds."
POOLED_INTERVAL = "95% interval: where the IQM of many more seeds is likely to lie."
INTERVAL = f"{POOLED_INTERVAL} {_FEW_SEEDS}"
TOP_BEATS = "Top beats it: the chance that a run of the first group scores higher in the same game."
HEADERS = ("Settings", "Runs", "IQM", "95% interval", "Top beats it")

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # After `\\`, they would be its arguments.
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
)


@dataclass(frozen=True)
class Row:
    game: str
    label: str
    runs: Sequence[ScoredRun]
    estimate: Estimate
    top_beats: float | None

    @property
    def cells(self) -> list[str]:
        """The texts under `HEADERS`."""
        stopped = sum(run.stopped for run in self.runs)
        return [
            one_line(self.label),
            f"{len(self.runs)} ({stopped} stopped)" if stopped else str(len(self.runs)),
            format_number(self.estimate.iqm),
            format_interval(self.estimate.low, self.estimate.high),
            "" if self.top_beats is None else f"{self.top_beats:.0%}",
        ]


def sections(comparison: Comparison) -> list[list[Row]]:
    """The rows of each game, and then those across the games."""
    rankings: list[tuple[str, Any]] = [(game.name, game) for game in comparison.games]
    if comparison.study:
        rankings.append((ACROSS_GAMES, comparison.study))
    return [
        [
            Row(name, group.label, group.runs, group.estimate, ranking.top_beats(group) if rank else None)
            for rank, group in enumerate(ranking.groups)
        ]
        for name, ranking in rankings
    ]


def definitions(comparison: Comparison) -> list[str]:
    ranked = any(len(game.groups) > 1 for game in comparison.games)
    lines = [
        comparison.score_definition,
        comparison.normalization,
        IQM,
        INTERVAL,
        TOP_BEATS if ranked else "",
    ]
    return [one_line(line) for line in lines if line]


def as_csv(comparison: Comparison) -> str:
    """Numbers are not rounded, and a missing one is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["env", "label", "seeds", "iqm", "low", "high", "top_beats_it", "runs"])
    for row in (row for section in sections(comparison) for row in section):
        numbers = [number if math.isfinite(number) else None for number in astuple(row.estimate)]
        names = "" if row.game == ACROSS_GAMES else ", ".join(run.marked_name for run in row.runs)
        writer.writerow(
            [_csv(row.game), _csv(row.label), len(row.runs), *numbers, row.top_beats, _csv(names)]
        )
    return text.getvalue()


def as_markdown(comparison: Comparison) -> str:
    headers, *body = _cells(comparison)
    rule = ["---:" if header in HEADERS[1:] else "---" for header in headers[0]]
    lines = [headers[0], rule, *(list(map(_markdown, row)) for section in body for row in section)]
    table = "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
    return f"{table}\n{_markdown(' '.join(definitions(comparison)))}\n"


def as_latex(comparison: Comparison) -> str:
    """A `tabular` that needs no package. The definitions are comments, for the caption."""
    parts = _cells(comparison)
    columns = "".join("r" if header in HEADERS[1:] else "l" for header in parts[0][0])
    lines = [
        *(f"% {line.translate(_LATEX)}" for line in definitions(comparison)),
        rf"\begin{{tabular}}{{{columns}}}",
        r"\hline",
    ]
    for section in parts:
        lines += [" & ".join(map(_latex, row, columns)) + r" \\" for row in section] + [r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


FORMATS = {"csv": as_csv, "markdown": as_markdown, "latex": as_latex}


def _cells(comparison: Comparison) -> list[list[list[str]]]:
    """The header as a section of its own, and then the others. One game needs no column."""
    body = [[[one_line(row.game), *row.cells] for row in section] for section in sections(comparison)]
    start = 0 if len(comparison.games) > 1 else 1
    return [[row[start:] for row in section] for section in [[["Game", *HEADERS]], *body]]


def _csv(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula.

    Where the list separator is a semicolon, a spreadsheet also begins a cell after each one.
    """
    return re.sub(r"""(^|;)(?=[\s"]*[=+\-@])""", r"\1'", one_line(text))


def _markdown(text: str) -> str:
    """An underscore inside a word is left alone, since it has no effect there."""
    return re.sub(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", r"\\\g<0>", text)


def _latex(text: str, column: str) -> str:
    if column == "r":
        return re.sub(r"(?<!e)-", "$-$", text).replace("%", r"\%")
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX))
