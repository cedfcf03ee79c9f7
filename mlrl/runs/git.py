"""The state of the git repository in the working directory.

A repository's config can name programs for git to run, and the repository may be somebody else's. Those
settings are all turned off here.
"""

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from mlrl.runs.records import CodeVersion
from mlrl.utils.hashing import hash_files

_SECONDS = 5
_HASHED_BYTES = 64 << 20
_LISTED_FILES = 100
_SOURCE = (".py", ".cs")
"""The untracked files that count as changes. Others are often what a run or a game has written."""
_SAFE_CONFIG = {"core.fsmonitor": "", "core.hooksPath": os.devnull}
_SAFE_ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
_COMPARISON = ("--no-renames", "--ignore-submodules=dirty")
"""Looking inside a submodule would start another git, with that repository's config."""
_NO_ANSWER = (OSError, subprocess.SubprocessError)


def code_version(run_root: Path) -> CodeVersion | None:
    """None without git, a repository or a commit. Files under `run_root` are results, not code."""
    try:
        top, commit = _git("rev-parse", "--show-toplevel", "HEAD").splitlines()
    except (*_NO_ANSWER, ValueError):
        return None
    try:
        changed = _changed_files(Path(top).resolve(), run_root.resolve())
    except _NO_ANSWER:
        return CodeVersion(commit=commit, changed=None)
    return CodeVersion(
        commit=commit,
        changed=[os.fsencode(name).decode(errors="replace") for name in sorted(changed)[:_LISTED_FILES]],
        diff_hash=hash_files(changed, _HASHED_BYTES) if changed else None,
    )


def uncommitted_diff() -> bytes | None:
    """The changes to tracked files as a patch, or None if git gives no answer."""
    with suppress(*_NO_ANSWER):
        options = ("--patch", "--no-ext-diff", "--no-textconv", *_COMPARISON)
        return os.fsencode(_git("diff-index", *options, "HEAD", "--", config=_without_filters()))
    return None


def _changed_files(top: Path, run_root: Path) -> dict[str, Path]:
    options = ("--porcelain", "-z", "--untracked-files=normal", *_COMPARISON)
    entries = _git("status", *options, config=_without_filters()).split("\0")[:-1]
    names = [entry[3:] for entry in entries if not entry.startswith("??") or entry.endswith(_SOURCE)]
    separate = top in run_root.parents
    return {name: top / name for name in names if not (separate and run_root in (top / name).parents)}


def _without_filters() -> dict[str, str]:
    """The config that turns off each content filter, which git would run to compare a file."""
    keys = _git("config", "--list", "--name-only", "-z").split("\0")
    return {key: "" for key in keys if key.startswith("filter.")}


def _git(*arguments: str, config: Mapping[str, str] | None = None) -> str:
    settings = {**_SAFE_CONFIG, **(config or {})}
    if any("=" in key for key in settings):
        raise subprocess.SubprocessError("`git -c` cannot set a key that contains =")
    overrides = [word for key, value in settings.items() for word in ("-c", f"{key}={value}")]
    result = subprocess.run(
        ["git", *overrides, *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=os.environ | _SAFE_ENVIRONMENT,
        timeout=_SECONDS,
        check=True,
    )
    return os.fsdecode(result.stdout)
