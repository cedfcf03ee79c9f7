"""Formats commands for the user to paste into a shell."""

import os
import shlex
import subprocess


def command_line(*words: str) -> str:
    """Quoted for this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
