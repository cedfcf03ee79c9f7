"""The commands that add optional packages to this installation."""

import json
import sys
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from mlrl.utils.shell import command_line


def install_command(*arguments: str) -> str:
    """It names this interpreter, since the environment may not be activated."""
    if _recorded("INSTALLER").strip() == "uv":  # Its environments have no pip.
        return command_line("uv", "pip", "install", "--python", sys.executable, *arguments)
    return command_line(sys.executable, "-m", "pip", "install", *arguments)


def extra_hint(extra: str) -> str:
    """mlrl is on no package index, so the command names the place that it came from (PEP 610)."""
    origin = json.loads(_recorded("direct_url.json") or "{}")
    url = origin.get("url", "")
    if vcs := origin.get("vcs_info"):
        url = url.replace("file:///", "file://localhost/")  # An older pip refuses a URL with no host here.
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    elif url.startswith("file:"):
        parts = urlsplit(url)
        path = Path(url2pathname(f"//{parts.netloc}{parts.path}" if parts.netloc else parts.path))
        if path.exists():
            editable = ["-e"] if origin.get("dir_info", {}).get("editable") else []
            return f"Run: {install_command(*editable, f'{path}[{extra}]')}"
        url = ""
    if not url:
        return f"In a clone of mlrl, run: {install_command(f'.[{extra}]')}"
    return f"Run: {install_command(f'mlrl[{extra}] @ {url}')}"


def _recorded(name: str) -> str:
    try:
        return metadata.distribution("mlrl").read_text(name) or ""
    except metadata.PackageNotFoundError:
        return ""
