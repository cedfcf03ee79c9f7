"""The pages of the manual, taken apart."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    place: str

    @property
    def file(self):
        """The file that a first line such as `# my/heavy.yaml: ...` tells the reader to save."""
        named = re.match(r"# ([\w/.-]+\.(?:py|yaml))\b", self.text)
        return named and Path(named[1])

    def commands(self):
        for line in self.text.replace("\\\n", " ").splitlines():
            for command in line.split(" && "):
                unquoted = re.sub(r"""'[^']*'|"[^"]*"|#.*""", "", command)
                assert not re.search(r"[][()*]", unquoted), f"{self.place}: zsh needs quotes in `{command}`"
                if words := shlex.split(command, comments=True):
                    yield words


class Page:
    def __init__(self, path):
        self.path = path
        self._tokens = MarkdownIt().enable("table").parse(path.read_text("utf-8"))
        self._inline = [child for token in self._tokens for child in token.children or ()]

    def __repr__(self):
        return self.path.name

    @property
    def blocks(self):
        fences = [token for token in self._tokens if token.type in ("fence", "code_block")]
        return [Block(fence.info or "bash", fence.content, f"{self}:{fence.map[0] + 1}") for fence in fences]

    @property
    def spans(self):
        """The code within sentences and tables."""
        return [token.content for token in self._inline if token.type == "code_inline"]

    @property
    def links(self):
        return [link for token in self._inline if (link := token.attrs.get("href") or token.attrs.get("src"))]

    @property
    def anchors(self):
        """As GitHub makes them."""
        titles = [
            self._tokens[at + 1] for at, token in enumerate(self._tokens) if token.type == "heading_open"
        ]
        return {re.sub(r"[^\w -]", "", title.content.lower()).replace(" ", "-") for title in titles}


PAGES = [Page(path) for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))]
