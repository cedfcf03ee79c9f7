import csv
import io
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from mlrl.report.comparison.compare import compare
from mlrl.report.comparison.tables import as_csv, as_latex, as_markdown
from tests.support.reports import fake_study


def study(game, trainer="dqn"):
    scores = {
        (name, each): [-1, -3] if name == "ppo" else [-9] for each in (game, "b") for name in ("ppo", trainer)
    }
    return compare([fake_study(Path("study"), scores)])


@pytest.mark.parametrize(
    ("game", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("\t@SUM(1)", "' @SUM(1)"),
        ("-2+3", "'-2+3"),
        ('a;+cmd|"x",\ny', 'a;\'+cmd|"x", y'),
    ],
)
def test_csv_has_whole_numbers_and_no_formula(game, cell):
    rows = list(csv.DictReader(io.StringIO(as_csv(study(game)))))
    assert [row["env"] for row in rows] == [cell] * 2 + ["b"] * 2 + ["All games (normalized)"] * 2
    assert [(row["iqm"], row["top_beats_it"]) for row in rows[:2]] == [("-2.0", ""), ("-9.0", "1.0")]
    assert float(rows[0]["low"]) == pytest.approx(-2 - 12.7062047)
    assert rows[1]["low"] == ""


def test_markdown_renders_users_text_as_it_is():
    text = r"_a_b_ | **c** [d](http://e) <i>f</i> `g` \| ~~h~~ &amp; ![j](k)"
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(as_markdown(study(text, text)))
    parts = [part for token in tokens for part in token.children or ()]
    assert {part.type for part in parts} == {"text"}
    assert {text, f"trainer={text}"} < {part.content for part in parts}
    assert sum(token.type == "td_open" for token in tokens) == 6 * 6


def test_latex_has_no_command_of_the_users():
    table = as_latex(study("[1] \\input{x} 5% & $a_b^c$ #~ --\n\\end{document}"))
    assert (
        r"{[}1{]} \textbackslash{}input\{x\} 5\% \& \$a\_b\textasciicircum{}c\$ \#\textasciitilde{} -{}- "
        r"\textbackslash{}end\{document\} & trainer=ppo & 2 & $-$2 & $-$14.71 to 10.71 &  \\"
    ) in table.splitlines()
    commands = {"begin", "end", "hline", "textbackslash", "textasciicircum", "textasciitilde"}
    assert set(re.findall(r"\\([a-z]+)", table)) == commands
