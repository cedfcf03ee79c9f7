"""The console that long work prints to."""

import _thread
from contextlib import suppress

from rich.console import Console


class SavingConsole(Console):
    """Takes a closed pipe, as after `| head`, for Ctrl-C. Rich would exit at once, with nothing saved."""

    def on_broken_pipe(self) -> None:
        with suppress(SystemExit):
            super().on_broken_pipe()
        _thread.interrupt_main()
