"""Finds, launches and kills a Unity build."""

import errno
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import psutil

from mlrl.core.errors import InputError, MlrlError
from mlrl.envs.unity.transport import guard
from mlrl.utils.files import discard, user_path, writing
from mlrl.utils.processes import describe_exit

_MLRL_SCRIPT = "mlrl"
_SUFFIXES = (".app", ".exe", ".x86_64", ".x86")
_TAIL_LINES, _TAIL_BYTES = 15, 4000


def find_program(path: str, key: str = "env.path", platform: str = sys.platform) -> Path:
    """The executable of a build, from its path with or without the extension. `mlrl` means mlrl's own
    script."""
    given = user_path(path.strip()).absolute()
    candidates = () if "\0" in path else _candidates(given, platform)  # Python 3.14's glob raises on a null.
    program = next((file for file in candidates if file.is_file()), None)
    if program is None:
        # This environment's scripts come first, so that `mlrl` is found without activating it.
        search = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
        if path == _MLRL_SCRIPT and (script := shutil.which(_MLRL_SCRIPT, path=search)):
            return Path(script).absolute()
        raise InputError(
            f"there is no build for this system at '{path}'. Give the path of a Unity player, "
            "or leave it out to train in the Editor.",
            key=key,
        )
    if not os.access(program, os.X_OK):
        raise InputError(f"'{program}' is not executable. Allow it with `chmod +x`.", key=key)
    return program


def _candidates(given: Path, platform: str) -> Iterator[Path]:
    stem = given.with_suffix("") if given.suffix in _SUFFIXES else given
    if platform == "darwin":
        programs = Path(f"{stem}.app", "Contents", "MacOS")
        yield programs / stem.name
        yield from sorted(programs.glob("*"))
    elif platform == "win32":
        yield Path(f"{stem}.exe")
        yield from sorted(
            file for file in stem.glob("*.exe") if not file.name.startswith("UnityCrashHandler")
        )
    else:
        yield from (Path(f"{stem}.x86_64"), Path(f"{stem}.x86"), stem)
        yield from sorted(stem.glob("*.x86_64"))
    yield given


def command_line(program: Path, args: Sequence[str], port: int, graphics: bool, log: Path) -> list[str]:
    """Unity's flags come before `args`, so a config that names an interpreter cannot hand it a script."""
    unity = [*(() if graphics else ("-nographics", "-batchmode")), "--mlagents-port", str(port)]
    if "-logfile" not in map(str.lower, args):
        unity += ["-logFile", str(log)]
    if program.stem != _MLRL_SCRIPT or "player" not in args[:1]:
        return [str(program), *unity, *args]
    # `mlrl player` would trust a `module:Id` on its command line as if the user had typed it.
    if importing := next((word for word in args if "env.id" in word and ":" in word), None):
        raise InputError(
            f"'{importing}' would import a module. Start such a player from a script.", key="env.args"
        )
    return [str(program), "player", *unity, *args[1:]]


class PlayerProcess:
    """A running build. Ctrl-C in the terminal does not reach it, and it does not outlive the trainer."""

    def __init__(self, command: Sequence[str], log: Path) -> None:
        self._log = log
        # On Windows Unity cannot open a log that is open here too, so its output joins the log afterwards.
        self._output = log.with_suffix(".out")
        with suppress(OSError):
            log.replace(log.with_stem(f"{log.stem}-prev"))
        with writing(self._output):
            log.parent.mkdir(parents=True, exist_ok=True)
            output = self._output.open("wb")
        guard_command = [sys.executable, "-I", "-S", guard.__file__]
        try:
            with output, ExitStack() as undo:
                self._guard = _detach(
                    guard_command, 0, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0
                )
                undo.enter_context(self._guard)
                self._player = _detach(
                    command, self._guard.pid, stdin=subprocess.DEVNULL, stdout=output, env=_without_proxy()
                )
                assert self._guard.stdin
                self._guard.stdin.write(str(self._player.pid).encode())
                undo.pop_all()
        except OSError as error:
            discard(self._output)
            if error.errno == errno.ENOEXEC:
                raise InputError(
                    f"{command[0]} cannot be started: it is not an executable for this system."
                ) from None
            raise MlrlError(f"{command[0]} cannot be started: {error.strerror}") from None

    def exit_reason(self) -> str | None:
        """A description of how the process exited, or None while it is running."""
        status = self._player.poll()
        return None if status is None else describe_exit(status)

    def usage(self) -> tuple[float, int]:
        """The CPU seconds and the memory of the player, which may be the child of a script."""
        seconds, memory = 0.0, 0
        with suppress(psutil.Error):
            first = psutil.Process(self._player.pid)
            for process in (first, *first.children(recursive=True)):
                seconds += sum(process.cpu_times()[:2])
                memory += process.memory_info().rss
        return seconds, memory

    def wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._player.wait(max(seconds, 0))

    def kill(self) -> None:
        """Kill the player and append its output to its log. Calling it again has no effect."""
        if self._guard.returncode is not None:
            return
        guard.kill_player(self._guard.pid, self._player.pid)
        self._guard.kill()
        self._guard.communicate()
        self._player.wait()
        with suppress(OSError):
            with self._output.open("rb") as output, self._log.open("ab") as log:
                shutil.copyfileobj(output, log)
            self._output.unlink()

    def log_tail(self) -> str:
        """The log's last lines, indented, once the process is killed."""
        with suppress(OSError), self._log.open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            lines = [line for line in log.read().decode(errors="replace").splitlines() if line.strip()]
            return "\n".join(f"  {line}" for line in lines[-_TAIL_LINES:])
        return ""


def _detach(command: Sequence[str], group: int, **options: Any) -> subprocess.Popen[bytes]:
    """Start a process outside the terminal's group: in `group`, or with 0 in one of its own."""
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    else:
        options["process_group"] = group
    return subprocess.Popen(command, stderr=subprocess.STDOUT, **options)


def _without_proxy() -> dict[str, str]:
    """Unity's gRPC would send even a call to localhost through a proxy that the environment names."""
    others = os.environ.get("no_proxy", os.environ.get("NO_PROXY"))
    direct = ",".join(filter(None, ["localhost,127.0.0.1", others]))
    return os.environ | {"no_proxy": direct, "no_grpc_proxy": direct}
