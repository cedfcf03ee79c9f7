"""A watchdog script that kills a player when its trainer exits for any reason.

It waits for its standard input to close, which the operating system does when the trainer exits. It starts
before the player, which joins its process group, so the player is never unguarded. Windows has no such
groups, so there it uses the player's process id, which it reads from standard input.

It imports only the standard library, to start quickly.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress


def kill_player(guard: int, player: int | None) -> None:
    """Kill a player and its child processes."""
    if sys.platform != "win32":
        for group in filter(None, (player, guard)):  # A wrapper such as `timeout` makes a group of its own.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)
    elif player:
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(player)], capture_output=True)


if __name__ == "__main__":
    player_id = sys.stdin.buffer.read()
    kill_player(os.getpid(), int(player_id) if player_id else None)
