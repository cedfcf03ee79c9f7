"""Install commands for optional packages."""

import re
import sys
from importlib import metadata, util

from mlrl.utils.shell import command_line


def install_command(*requirements: str) -> str:
    """The command names this interpreter, because its environment may not be activated."""
    if util.find_spec("pip") is None:  # uv creates environments without pip.
        return command_line("uv", "pip", "install", "--python", sys.executable, *requirements)
    return command_line(sys.executable, "-m", "pip", "install", *requirements)


def extra_hint(extra: str) -> str:
    """mlrl is on no package index, so the command lists the extra's packages instead of `mlrl[extra]`."""
    declared = (line.partition(";") for line in metadata.requires("mlrl") or ())
    requirements = (requirement for requirement, _, marker in declared if extra in marker)
    # The space makes Windows quote the requirement. Its shells would read a bare > as a redirection.
    return f"Run: {install_command(*(re.sub('(?=[<>])', ' ', each.strip()) for each in requirements))}"
