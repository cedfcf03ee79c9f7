"""What the pages point to or mention is there."""

import ast
import io
import re
import tomllib
from contextlib import redirect_stdout, suppress
from functools import cache

import pytest

from mlrl import Trainer
from mlrl.cli.main import command_names, main
from mlrl.config.keys import keys_of, sections
from mlrl.search.sweep.settings import SweepSettings
from tests.support.manual import PAGES, ROOT, Page

each_page = pytest.mark.parametrize("page", PAGES, ids=repr)


@each_page
def test_links_and_anchors_exist(page):
    for link in page.links:
        if not link.startswith("https://"):
            name, _, anchor = link.partition("#")
            target = page.path.parent / name if name else page.path
            assert target.exists(), link
            assert not anchor or anchor in Page(target).anchors, link


@cache
def flags_of(*command):
    with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
        main([*command, "--help"])
    return set(re.findall(r"--?[a-z][\w-]*", printed.getvalue()))


@each_page
def test_the_commands_in_sentences_have_those_flags(page):
    for span in page.spans:
        if mention := re.match(r"mlrl[ -](demo [a-z]+|[a-z]+(?= |$))?(.*)", span):
            command = (mention[1] or "train").split()
            assert command[0] in command_names(), span
            assert set(re.findall(r"(?<= )--?[a-z][\w-]*", f" {mention[2]}")) <= flags_of(*command), span


def test_the_keys_in_sentences_exist():
    keys = {section.prefix + key.name for section in sections() for key in section.keys}
    keys |= {f"sweep.{key.name}" for key in keys_of(SweepSettings)}
    of_the_api = {"env.behavior", "trainer.folder", *(f"trainer.{name}" for name in dir(Trainer))}
    groups = "cloning|env|eval|network|run|self_play|stop|sweep|tracking|trainer"
    for page in PAGES:
        mentioned = set(re.findall(rf"(?<![\w./])(?:{groups})\.(?!py\b|json\b)\w+", " ".join(page.spans)))
        assert mentioned <= keys | of_the_api, page


@pytest.mark.slow
def test_troubleshooting_quotes_real_messages():
    """Capitals and dots stand for what varies."""
    trees = (ast.parse(path.read_bytes()) for path in (ROOT / "mlrl").rglob("*.py"))
    said = "\n".join(
        str(node.value) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)
    )
    quoted = re.findall(
        r"^\| `(.+?)` \|", (ROOT / "docs/troubleshooting.md").read_text("utf-8"), re.MULTILINE
    )
    parts = [
        part.strip() for message in quoted for part in re.split(r"\b(?:KEY|NAME|N|PATH)\b|\.\.\.", message)
    ]
    assert quoted and not [part for part in parts if part not in said]


def test_the_readme_and_the_site_list_every_page():
    names = sorted(path.name for path in (ROOT / "docs").glob("*.md"))
    assert {f"docs/{name}" for name in names} <= set(Page(ROOT / "README.md").links)
    parts = tomllib.loads((ROOT / "zensical.toml").read_text("utf-8"))["project"]["nav"]
    assert sorted(name for part in parts for pages in part.values() for name in pages) == names


def test_the_results_name_every_benchmark():
    scripts = [
        path for path in (ROOT / "benchmarks").glob("*.py") if "python benchmarks/" in path.read_text("utf-8")
    ]
    named = re.findall(r"\w+\.py", " ".join(Page(ROOT / "docs/results.md").spans))
    assert {path.name for path in scripts} <= set(named)


@each_page
def test_the_scripts_and_tests_in_sentences_exist(page):
    for span in page.spans:
        if command := re.match(r"(?:python|pytest) ((?:benchmarks|tests)/\S+)(.*)", span):
            path = ROOT / command[1]
            assert path.exists(), span
            flags = re.findall(r"--[\w-]+", command[2])
            assert all(f'"{flag}"' in path.read_text("utf-8") for flag in flags), span


def test_ci_runs_the_readmes_test_command():
    (command,) = (block.text for block in Page(ROOT / "README.md").blocks if "pytest" in block.text)
    script = (ROOT / ".ci/run").read_text().replace("[test,lint,docs]", "[test]")
    assert all(step in script for step in command.strip().split(" && "))
