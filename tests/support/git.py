"""A git repository in the working directory."""

import subprocess
from pathlib import Path

from mlrl.utils.files import write_text


def git(*arguments):
    identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.org", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *identity, *arguments], capture_output=True, text=True, check=True).stdout


def commit(files):
    """Returns the commit's id."""
    for name, text in files.items():
        write_text(Path(name), text)
    git("init")
    git("add", ".")
    git("commit", "-m", "Add files")
    return git("rev-parse", "HEAD").strip()
