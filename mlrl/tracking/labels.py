"""What MLflow shows about a run besides its settings and curves: its name, description and tags."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from mlrl.report.configs import lookup
from mlrl.runs.records import RunInfo, RunSummary
from mlrl.tracking.entities import as_text
from mlrl.utils.redaction import redact_config
from mlrl.utils.shell import command_line

PRUNED = " (pruned)"
_MAX_NAME = 200
_NEEDS_PREFIX = ("id", "name", "path")


def run_name(folder_name: str, varied: Sequence[str]) -> str:
    """What sets a run apart in its group, as in `learning_rate=0.003 seed=1`, or else its folder's name."""
    pairs = [word.partition("=")[::2] for word in varied]
    endings = Counter([*(key.rpartition(".")[2] for key, _ in pairs), *_NEEDS_PREFIX])
    words = [
        f"{short if endings[short := key.rpartition('.')[2]] == 1 else key}={_rounded(text)}"
        for key, text in sorted(pairs, key=lambda pair: pair[0] == "seed")
    ]
    return " ".join(words)[:_MAX_NAME] or folder_name


def description(info: RunInfo, summary: RunSummary, config: Mapping[str, Any]) -> str:
    """Markdown: the user's note, and for a group its verdict and command."""
    parts = [note] if isinstance(note := lookup(config, "tracking", "note"), str) and note else []
    if summary.verdict:
        parts.append(f"**Verdict: {summary.verdict}.** {summary.explanation or ''}")
    if summary.winner:
        settings = [f"{key}={value}" for key, value in as_text(redact_config(summary.parameters)).items()]
        parts.append(f"Winner: {summary.winner}, with {', '.join(map(_code, settings))}")
    if info.kind and info.command:
        parts.append(f"Command: {_code(command_line(*info.command))}")
    return "\n\n".join(parts)


def provenance_tags(info: RunInfo) -> dict[str, str]:
    code = info.code
    known = {
        "mlrl.command": command_line(*info.command),
        "mlrl.build": info.build,
        "mlflow.source.git.commit": code and code.commit,
        "mlrl.diff_hash": code and code.diff_hash,
        "mlrl.changed_files": code and ", ".join(code.changed or ()),
    }
    return as_text(info.plugins | info.versions, "version.") | as_text({k: v or "" for k, v in known.items()})


def winner_tags(summary: RunSummary) -> dict[str, str]:
    if not summary.winner:
        return {}
    return {"winner": summary.winner} | as_text(redact_config(summary.parameters), "winner.")


def user_tags(config: Mapping[str, Any]) -> dict[str, str]:
    return as_text(tags) if isinstance(tags := lookup(config, "tracking", "tags"), dict) else {}


def _code(text: str) -> str:
    """Inline code that no text can close. A code block would not wrap, and would widen MLflow's page."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {' '.join(text.splitlines())} {fence}"


def _rounded(text: str) -> str:
    """A sampled number has 17 digits."""
    with suppress(ValueError):
        if re.search(r"\.\d{7}", text):
            return f"{float(text):.4g}"
    return text
