"""Puts the commands of kills.py through faults other than a kill. It needs Linux.

    python benchmarks/faults.py sleep server
    unshare --map-root-user --mount python benchmarks/faults.py disk

disk    a real disk, a tmpfs, of seeded random sizes too small for the command, and then a read-only one
sleep   every process is suspended for longer than any timeout
server  a real MLflow server is down, hangs, or is killed and restarted
"""

import random
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import psutil
import victims
from kills import SCENARIOS, Episode, Scenario, preload

from mlrl.core.events import REWARD
from mlrl.tracking.store import Store

PAGE = 4096
PASSWORD = "hunter2"
ASLEEP = 70


def disk(home: Path, sizes: int = 6) -> None:
    outcomes = Counter()
    for name in ("ppo", "sac", "learn", "grid", "mlflow"):
        (alone := Episode(SCENARIOS[name], home / name)).sit()
        pages = sum(path.stat().st_size // PAGE + 1 for path in alone.runs.rglob("*") if path.is_file())
        for size in random.Random(name).sample(range(1, pages), sizes):
            episode = Episode(SCENARIOS[name], home / f"{name}-{size}")
            episode.runs.mkdir()
            _mount(episode, f"size={size * PAGE}")
            outcomes[_cramped(episode, "No space left on device")] += 1
            _mount(episode, "remount,ro,size=100m")
            outcomes[f"read-only, {_cramped(episode, 'Read-only file system')}"] += 1
            _mount(episode, "remount,rw")
            episode.sit()
            episode.check_end(alone)
            subprocess.run(["umount", episode.runs], check=True)
        print(f"{name}: all resumed. So far: {dict(outcomes)}", flush=True)


def _mount(episode: Episode, options: str) -> None:
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "none", episode.runs], check=True)


def _cramped(episode: Episode, cause: str) -> str:
    """A disk that has room for the run, though not for MLflow's store, costs only a warning."""
    status, output = _run(episode)
    named = re.findall(rf"^error: .*outputs\S* cannot be written: {cause}", output, re.MULTILINE)
    episode.require("Traceback" not in output and len(named) == bool(status), f"exit {status}")
    episode.check_files()
    return f"exit {status}"


def sleep(home: Path) -> None:
    for name in ("unity", "grid", "mlflow"):
        episode = Episode(SCENARIOS[name], home / name)
        status, output = _run(episode, {"updating": _nap})
        summaries = [folder.summary() for folder in episode.folders()]
        reasons = {summary.stop_reason for summary in summaries}
        episode.require(
            not status and "warning" not in output and reasons <= {"max_steps", "trials"}, str(reasons)
        )
        print(f"{name}: finished after being suspended for {ASLEEP} s", flush=True)


def _nap() -> None:
    family = psutil.Process().children(recursive=True)
    for process in family:
        process.suspend()
    time.sleep(ASLEEP)
    for process in family:
        process.resume()


class Server:
    """`mlrl ui`, which is MLflow's own server."""

    def __init__(self, root: Path) -> None:
        self.store = Store(root)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def start(self) -> None:
        command = ["-m", "mlrl", "ui", "--root", str(self.store.root), "--port", str(self.port)]
        self.process = subprocess.Popen([sys.executable, *command], stdout=subprocess.PIPE)
        self.process.stdout.readline()

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()

    def runs(self, experiment: str) -> list:
        return self.store.client.search_runs([self.store.experiment_id(experiment)])


def server(home: Path) -> None:
    """The fault comes once the server has some of the curve. The run is then stopped as by Ctrl-C."""
    served = Server(home / "server")
    uri = f"http://ada:{PASSWORD}@127.0.0.1:{served.port}"
    faults = {
        "healthy": (lambda: None, lambda: None),
        "restarted": (lambda: (served.kill(), served.start()), lambda: None),
        "hung": (
            lambda: served.process.send_signal(signal.SIGSTOP),
            lambda: served.process.send_signal(signal.SIGCONT),
        ),
        "down": (served.kill, served.start),
    }
    served.start()
    try:
        for name, (fault, cure) in faults.items():
            words = (
                f"{SCENARIOS['mlflow'].first} trainer.max_steps=1e9 trainer.summary_freq=2000 eval.interval=0"
            )
            words += f" run.checkpoint_interval=1e9 tracking.uri={uri} tracking.experiment={name}"
            _serve(served, Episode(Scenario(words, []), home / name), uri, fault, cure)
    finally:
        served.kill()


def _serve(served: Server, episode: Episode, uri: str, fault: Callable, cure: Callable) -> None:
    name, command = episode.folder.name, victims.start(episode.scenario.first.split(), episode.folder)

    def train(seconds: float) -> float:
        """Returns the longest wait for the next update."""
        list(victims.news())
        times = [time.monotonic()]
        for news in victims.news(command):
            times += [news.time] * (news.pid == command.pid)
            if times[-1] > times[0] + seconds:
                break
        return max(map(float.__sub__, times[2:], times[1:]), default=0)

    while not any(run.data.metrics for run in served.runs(name)):
        train(1)
    fault()
    pause = train(8)
    psutil.Process(command.pid).send_signal(signal.SIGINT)
    exported = max(news.time for news in victims.news(command) if news.pid == command.pid)
    delay = time.monotonic() - exported
    episode.require(command.wait() == 130, "the run failed")
    cure()
    for _ in range(2):
        syncing = victims.start(["sync", "run", "--uri", uri], episode.folder)
        episode.require(syncing.wait() == 0, "sync failed")
    output, (run,) = (episode.folder / "output.log").read_text(), served.runs(name)
    steps = [point.step for point in served.store.client.get_metric_history(run.info.run_id, REWARD)]
    wanted = [line.step for line in episode.folders()[0].metrics() if REWARD in line.metrics]
    episode.require(sorted(steps) == wanted and output.endswith("is up to date.\n"), "the curves differ")
    files = [
        path for folder in (episode.folder, served.store.root) for path in folder.rglob("*") if path.is_file()
    ]
    episode.require(not any(PASSWORD.encode() in path.read_bytes() for path in files), "the password leaked")
    print(
        f"{name}: longest pause in training {pause:.2f} s, exit {delay:.1f} s after the export, "
        f"{output.count('warning:')} warnings, {output.count('Updated')} of 2 syncs uploaded",
        flush=True,
    )


def _run(episode: Episode, on_first: dict[str, Callable[[], None]] | None = None) -> tuple[int, str]:
    """The command's exit status and output."""
    (log := episode.folder / "output.log").unlink(missing_ok=True)
    command = victims.start(episode.scenario.words(episode.folder), episode.folder)
    for news in victims.news(command):
        episode.heard.append(news)
        (on_first or {}).pop(news.phase, lambda: None)()
    status = command.wait()
    episode.require(not victims.left_behind(30), "a process was left behind")
    return status, log.read_text()


if __name__ == "__main__":
    preload(list(SCENARIOS.values()))
    for part in sys.argv[1:]:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            try:
                {"disk": disk, "sleep": sleep, "server": server}[part](Path(folder))
            finally:
                victims.kill_all()
