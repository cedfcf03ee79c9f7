"""Kills a player when its trainer dies, however it dies.

Run as a script, it waits for its standard input to close, which the operating system does as the trainer
goes. It starts before the player, which is born into its process group, so at no moment is a player
unguarded. Windows has no such groups, and goes by the player's process id, which comes on that input.

It imports only the standard library, to be small and quick.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress


def kill_player(guard: int, player: int | None) -> None:
    """Kill a guard's player, and whatever that started."""
    if sys.platform != "win32":
        for group in filter(None, (player, guard)):  # A wrapper such as `timeout` makes a group of its own.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)
    elif player:
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(player)], capture_output=True)


if __name__ == "__main__":
    told = sys.stdin.buffer.read()
    kill_player(os.getpid(), int(told) if told else None)
