"""The main module of a process that steps some copies of a Python game.

It reads pickled requests from standard input, and answers each on standard output with a result or an
exception. After the trainer's process id, one request opens the copies, and each later one asks for a frame.
It exits when its input closes, and also if the trainer dies while the game hangs.
"""

import faulthandler
import os
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

import psutil

from mlrl.core.errors import MlrlError
from mlrl.utils.processes import take_input

_WATCH_SECONDS = 1.0


def serve(requests: BinaryIO, replies: BinaryIO) -> None:
    def answer(result: object) -> None:
        replies.write(pickle.dumps(result, pickle.HIGHEST_PROTOCOL))
        replies.flush()

    try:
        game = pickle.load(requests)()
    except Exception as error:
        return answer(_portable(error))
    with game:
        answer(None)
        while True:
            request: Callable[[Any], object] = pickle.load(requests)
            try:
                result = request(game)
            except Exception as error:
                result = _portable(error)
            answer(result)


def _portable(error: Exception) -> Exception:
    """The error with its traceback as a note, or an imitation if pickling would change it."""
    trace = "".join(traceback.format_exception(error)).rstrip()
    copy: Exception = RuntimeError(f"{type(error).__name__}: {error}")
    if isinstance(error, MlrlError):
        copy = MlrlError(str(error))
    with suppress(Exception):
        if str(restored := pickle.loads(pickle.dumps(error))) == str(error):
            copy = restored
    copy.add_note(f"It was raised in a worker process (env.workers):\n{trace}")
    return copy


def _exit_after(trainer: int) -> None:
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(trainer)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_SECONDS)
    time.sleep(_WATCH_SECONDS)  # A game that does not hang closes in this time.
    os._exit(1)


def main() -> None:
    # The pipes get private descriptors, so that neither a print nor a game's process can touch them.
    requests, replies = take_input(), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    faulthandler.enable()
    with suppress(EOFError, OSError, pickle.UnpicklingError), replies:  # The trainer has closed the pipes.
        threading.Thread(target=_exit_after, args=(pickle.load(requests),), daemon=True).start()
        serve(requests, replies)


if __name__ == "__main__":
    main()
