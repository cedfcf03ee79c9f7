"""The console for commands that have work to save before they exit."""

import _thread
from contextlib import suppress

from rich.console import Console


class SavingConsole(Console):
    """Treats a closed pipe, as after `| head`, like Ctrl-C. Rich would exit at once, without saving."""

    def on_broken_pipe(self) -> None:
        with suppress(SystemExit):
            super().on_broken_pipe()
        _thread.interrupt_main()
