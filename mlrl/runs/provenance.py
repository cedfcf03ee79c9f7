"""Records in run.json what started a run: the command, the user's code, plugins and the game's build."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from mlrl.core.events import Event, Started
from mlrl.runs import git
from mlrl.runs.folder import RunFolder
from mlrl.runs.pending import DeferredListener
from mlrl.runs.records import Provenance
from mlrl.utils.files import write_bytes
from mlrl.utils.redaction import redact_config, redact_text, without_secrets
from mlrl.utils.shell import current_command


def capture(overrides: Sequence[str], config: Mapping[str, Any], run_root: Path) -> Provenance:
    """Describe this process, without the secrets that are in its arguments or in `config`."""
    return Provenance(
        command=redact_words(current_command(), config),
        overrides=redact_words(overrides, config),
        code=git.code_version(run_root),
    )


def redact_words(words: Sequence[str], config: Mapping[str, Any]) -> list[str]:
    """Redact a command line as a game's arguments are, where a secret may be the word after a flag."""
    texts = [without_secrets(os.fsencode(word).decode(errors="replace")) for word in words]
    return [redact_text(word, config) for word in redact_config({"args": texts})["args"]]


def record(folder: RunFolder, start: Provenance, *, with_diff: bool = False) -> None:
    """Add a start or a resume to run.json."""
    now = datetime.now().astimezone().isoformat(timespec="seconds")
    info, start = folder.info(), start.replace(started=now, plugins=_plugin_versions())
    changes = start.as_dict()
    if info.command:
        first = {key: value for key, value in info.as_dict().items() if key in Provenance.model_fields}
        overrides = {word.partition("=")[0].lstrip("+~"): word for word in info.overrides + start.overrides}
        changes |= {
            "started": info.started,
            "command": info.command,
            "overrides": list(overrides.values()),
            "history": [*(info.history or [Provenance(**first)]), start],
        }
    folder.write_info(info, **changes)
    if with_diff and start.code and start.code.diff_hash and (diff := git.uncommitted_diff()):
        write_bytes(folder.path / f"code-{start.code.diff_hash}.diff", diff)


@dataclass(frozen=True)
class ProvenanceRecorder(DeferredListener):
    start: Provenance
    fingerprint: Callable[[], str | None]
    """Called once the run has checked that its build exists."""
    with_diff: bool = False

    def __call__(self, event: Event) -> None:
        if isinstance(event, Started):
            start = self.start.replace(build=self.fingerprint())
            record(RunFolder(event.folder), start, with_diff=self.with_diff)


@cache
def _plugin_versions() -> dict[str, str]:
    points = entry_points()
    groups = [group for group in points.groups if group.startswith("mlrl.")]
    packages = [point.dist for group in sorted(groups) for point in points.select(group=group)]
    return {package.name: package.version for package in packages if package}
