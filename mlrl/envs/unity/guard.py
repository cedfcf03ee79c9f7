"""Kills a player when its trainer dies, however it dies.

Run as a script with the player's process id, it waits for its standard input to close, which the operating
system does as the trainer goes. It imports only the standard library, to be small and quick.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress


def kill_tree(pid: int) -> None:
    """Kill a process that leads its own group, and whatever it started."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


if __name__ == "__main__":
    sys.stdin.buffer.read()
    kill_tree(int(sys.argv[1]))
