"""Commands that we print for a user to paste."""

import os
import shlex
import subprocess


def command_line(*words: str) -> str:
    """Quoted for this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
