"""Installs the peers, each in an environment of its own."""

import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

_CONDA = ("python=3.10.12", "pytorch-cpu<2.6", "numpy=1.23.5", "pip", "setuptools<80")


def programs(peer: str, given: Path | None, home: Path) -> Path:
    """The `bin` folder of `mlagents` or `sb3`, from the `given` environment or else from one in `home`."""
    if given:
        return given.absolute() / "bin"
    folder = home / peer
    if not (folder / "ready").exists():
        print(f"Installing {peer} in {folder}.", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        pip = [folder / "bin" / "python", "-m", "pip", "install", "-q"]
        if peer == "mlagents":
            commands = [
                ["micromamba", "create", "-q", "-y", "-p", folder, "-c", "conda-forge", *_CONDA],
                [*pip, "mlagents==1.1.0"],
            ]
        else:
            commands = [
                [sys.executable, "-m", "venv", folder],
                [*pip, f"torch=={version('torch').partition('+')[0]}"],
                [*pip, "stable-baselines3==2.9.*", "gymnasium[box2d]"],
            ]
        for command in commands:
            subprocess.run(command, check=True)
        (folder / "ready").touch()
    return folder / "bin"
