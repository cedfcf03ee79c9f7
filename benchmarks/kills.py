"""Kills mlrl at seeded random moments, resumes it, and checks what is left. It needs Linux.

    python benchmarks/kills.py [--kills 200] [--seed 1] [--out outputs/kills] [SCENARIO ...]

An episode gives one command, kills it up to four times, and lets the last resume finish. Each kill waits for
a phase drawn at random, and then for a random part of that phase's usual length. The table counts the phase
that the killed process was really in. Episodes that are recorded in the folder are not run again.
"""

import argparse
import gc
import json
import os
import random
import re
import shutil
import signal
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from importlib import import_module
from itertools import count, cycle
from pathlib import Path
from statistics import median

import onnx
import psutil
import victims
from victims import ELSEWHERE, News

from mlrl.config.compose import Request, compose
from mlrl.core.events import REWARD
from mlrl.runs.folder import RunFolder
from mlrl.tracking.store import load_mlflow
from mlrl.training.checkpoints import io
from mlrl.utils.files import write_json

KILLS_AN_EPISODE = 4
ORDER = {"creating the store": -1, "exporting": 1, "writing the report": 2}
"""These come once, so an episode aims at them first or last."""
ORPHAN_SECONDS = 120
COMMAND, ONE, ALL = "the command", "its worker or uploader", "every process"

RUN = "tuned=none run.id=run run.keep_checkpoints=2 run.checkpoint_interval=200 network.hidden_units=16"
RUN += " trainer.batch_size=64 trainer.summary_freq=200 eval.interval=400 eval.episodes=2 eval.max_steps=8"
PPO = f"{RUN} trainer.buffer_size=256 trainer.num_epoch=1 network.normalize=true"
SINGLE = f"{PPO} trainer.max_steps=1600"
MANY = f"{PPO} env=basic trainer.max_steps=600 eval.interval=300"
SWEEP = f"sweep {MANY} sweep.objective=score sweep.finalists=1 sweep.confirm_seeds=1 tracking=none"
UNITY = "env=unity env.path=mlrl env.args=[player,'env=3dball']"
MLAGENTS = """
behaviors:
  3DBall:
    hyperparameters: {batch_size: 64, buffer_size: 256, num_epoch: 1}
    network_settings: {hidden_units: 16}
    max_steps: 1600
    summary_freq: 200
    checkpoint_interval: 300
    keep_checkpoints: 2
"""
LEARN = "learn ball.yaml --run-id=run --results-dir=outputs --seed=1 --set env=3dball --set tracking=none"
LEARN += " --set eval.interval=400 --set eval.episodes=2 --set eval.max_steps=8"
TRAINING = ["starting", "collecting", "updating", "evaluating", "checkpointing", "checkpointing", "exporting"]


@dataclass
class Scenario:
    first: str
    phases: list[str]
    """To draw from."""
    again: str = "run.id=run run.resume=true"
    targets: list[str] = field(default_factory=lambda: [COMMAND])
    exact: bool = True
    """Whether it must end with the same models and curves as a run that was left alone."""

    @property
    def tracked(self) -> bool:
        return "tracking=none" not in self.first

    def words(self, folder: Path) -> list[str]:
        """A command that was killed before it had written its settings is simply given again."""
        run = RunFolder(folder / "outputs/run")
        many = self.first.startswith(("sweep", "-m"))
        return (self.again if (run.info_path if many else run.config_path).exists() else self.first).split()


def together(first: str, phases: list[str], exact: bool = True) -> Scenario:
    return Scenario(first, phases, f"{first} run.resume=true", [COMMAND, COMMAND, ONE, ALL, ALL], exact)


SEARCHING = [*TRAINING, "driving workers", "writing the study", "writing the study", "writing the report"]
SCENARIOS = {
    "ppo": Scenario(f"{SINGLE} curriculum=3dball_random tracking=none", [*TRAINING, "exporting"]),
    "sac": Scenario(
        f"trainer=sac {RUN} trainer.max_steps=1200 trainer.steps_per_update=48 trainer.buffer_size=1000"
        " trainer.save_replay_buffer=true tracking=none",
        TRAINING,
    ),
    "learn": Scenario(LEARN, [*TRAINING, "exporting"], f"{LEARN} --resume"),
    "unity": Scenario(
        f"{SINGLE} {UNITY} tracking=none", [*TRAINING, *["launching a player"] * 3], exact=False
    ),
    "mlflow": Scenario(
        SINGLE,
        ["collecting", "uploading", "uploading", *["creating the store"] * 5],
        targets=[COMMAND, ONE, ALL, ALL],
    ),
    "grid": together(f"{SWEEP} sweep.sampler=grid sweep.space.trainer.learning_rate=1e-3,1e-2", SEARCHING),
    "tpe": together(f"{SWEEP} sweep.trials=4 trainer.learning_rate=interval(1e-4,1e-2)", SEARCHING, False),
    "multirun": together(f"-m {MANY} seed=1,2,3", [*TRAINING, "creating the store", "uploading"]),
}


class Episode:
    def __init__(self, scenario: Scenario, folder: Path) -> None:
        self.scenario, self.folder = scenario, folder
        self.runs = folder / "outputs"
        self.heard: list[News] = []
        self._finished: dict[Path, int] = {}
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        (folder / "ball.yaml").write_text(MLAGENTS)

    def sit(
        self, aim: Callable[[News], float | None] = lambda news: None, target: str = COMMAND
    ) -> str | None:
        """Give the command, and kill `aim`'s seconds after the news that it picks. Returns the phase hit."""
        command, pid = victims.start(self.scenario.words(self.folder), self.folder), None
        for news in victims.news(command):
            self.heard.append(news)
            if (delay := aim(news)) is not None:
                time.sleep(max(news.time + delay - time.monotonic(), 0))
                pid = _kill(command.pid if target == COMMAND else news.pid, target)
                break
        self.heard += victims.news(command)
        status = command.wait()
        self.require(not (left := victims.left_behind(ORPHAN_SECONDS)), f"{left} were left behind")
        self.heard += victims.news()
        self.require(status == 0 or (pid and status == -signal.SIGKILL), f"the command exited with {status}")
        self.check_files()
        if self.scenario.tracked and pid == command.pid and target != ALL:
            self.require("RUNNING" not in self.mlflow("SELECT status FROM runs"), "MLflow says running")
        return pid and next((news.phase for news in reversed(self.heard) if news.pid == pid), ELSEWHERE)

    def check_files(self) -> None:
        """Every file is whole, no checkpoint is lost, and no finished trial is trained again."""
        readers = {".pt": io.load, ".onnx": onnx.load, ".json": lambda p: json.loads(p.read_bytes())}
        for path in (self.runs / "run").rglob("*"):
            readers.get(path.suffix, str)(path)
        for saved in {Path(news.saved) for news in self.heard if news.saved}:
            kept = io.Checkpoints(saved.parent).paths()
            self.require(kept and kept[-1] >= saved, f"{saved} is lost")
        for trial in self.folders()[1:]:
            if trial.status() == "finished":
                self._finished.setdefault(trial.path, trial.metrics_path.stat().st_mtime_ns)
        for trial, written in ((RunFolder(path), at) for path, at in self._finished.items()):
            same = trial.metrics_path.stat().st_mtime_ns == written
            self.require(same and trial.summary().status == "finished", f"{trial.path} was finished")

    def check_end(self, alone: "Episode") -> None:
        self.require(self.totals() == alone.totals(), f"{self.totals()} should be {alone.totals()}")
        self.require(not self.scenario.exact or self.results() == alone.results(), "the results differ")
        for folder in self.folders():
            lines = [(line.behavior, line.step, *line.metrics) for line in folder.metrics()]
            self.require(len(set(lines)) == len(lines), f"{folder.metrics_path} repeats a step")
            if self.scenario.tracked:
                run = f"run_uuid = '{folder.summary().mlflow_run_id}'"
                steps = self.mlflow(f"SELECT step FROM metrics WHERE {run} AND key = '{REWARD}' ORDER BY 1")
                wanted = [line.step for line in folder.metrics() if REWARD in line.metrics]
                self.require(steps == wanted, f"MLflow's curve of {folder.path} has {steps}, not {wanted}")
        if self.scenario.tracked:
            statuses = self.mlflow("SELECT status FROM runs")
            self.require(statuses == ["FINISHED"] * len(self.folders()), f"MLflow has {statuses}")

    def folders(self) -> list[RunFolder]:
        """The command's own, and then those of its trials."""
        return [
            RunFolder(path.parent) for glob in ("run/", "run/*/") for path in self._glob(glob + "run.json")
        ]

    def totals(self) -> list[object]:
        own, statuses = self.folders()[0], [folder.summary().status for folder in self.folders()]
        files = sorted(path.name for path in own.contents() if path.is_file())
        return [
            statuses,
            files,
            own.summary().as_dict().get("trials", {}).get("failed"),
            own.summary().as_dict().get("runs"),
        ]

    def results(self) -> list[object]:
        curves = [[line.replace(seconds=0) for line in folder.metrics()] for folder in self.folders()]
        files = [*self._glob("run/*.onnx"), *self._glob("run/[tc]*-*/*.onnx"), *self._glob("run/best.yaml")]
        return [
            curves,
            [folder.summary().behaviors for folder in self.folders()],
            *map(Path.read_bytes, files),
        ]

    def stretches(self) -> dict[str, list[float]]:
        """By phase, how long each stay in it lasted."""
        lengths, last = defaultdict(list), {}
        for news in self.heard:
            if not news.saved:
                if before := last.get(news.pid):
                    lengths[before.phase].append(news.time - before.time)
                last[news.pid] = news
        return lengths

    def mlflow(self, query: str) -> list[object]:
        if not (self.runs / "mlflow.db").exists():
            return []
        with closing(sqlite3.connect(self.runs / "mlflow.db")) as database:
            return [value for (value,) in database.execute(query)]

    def require(self, holds: object, fault: str) -> None:
        if not holds:
            output = (self.folder / "output.log").read_text()[-2000:]
            raise SystemExit(f"{self.folder}: {fault}. The output ends:\n{output}")

    def _glob(self, pattern: str) -> list[Path]:
        return sorted(self.runs.glob(pattern))


def _kill(pid: int, target: str) -> int | None:
    """None if it has ended by itself."""
    with suppress(psutil.NoSuchProcess):
        (process := psutil.Process(pid)).suspend()  # Here and now: finding the others takes a while.
        if process.status() != psutil.STATUS_ZOMBIE:
            victims.kill_all() if target == ALL else process.kill()
            return pid
    return None


def _aim(phase: str, lengths: list[float], draw: random.Random) -> Callable[[News], float | None]:
    """At one of the phase's first stays, so that something is left for the episode's other kills."""
    wanted, stays = draw.randint(1, max(len(lengths) // KILLS_AN_EPISODE, 1)), count(1)
    delay = draw.uniform(0, median(lengths))
    return lambda news: delay if news.phase == phase and not news.saved and next(stays) == wanted else None


def play(episode: Episode, alone: Episode, draw: random.Random, kills: int) -> list[dict[str, str]]:
    scenario, lengths, hits = episode.scenario, alone.stretches(), []
    for phase in sorted(draw.choices(scenario.phases, k=kills), key=lambda phase: ORDER.get(phase, 0)):
        # The uploader would go on and finish the store of a command that was killed alone.
        target = draw.choice([ONE, ALL] if phase == "creating the store" else scenario.targets)
        if hit := episode.sit(_aim(phase, lengths[phase], draw), target):
            hits.append({"phase": hit, "target": target})
    episode.sit()
    episode.check_end(alone)
    return hits


def preload(scenarios: list[Scenario]) -> None:
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    modules = [
        "mlrl.job",
        "mlrl.cli.display.run",
        "mlrl.cli.running.single",
        "mlrl.cli.running.learn",
        "mlrl.cli.display.comparison",
        "mlrl.cli.display.trials",
        "mlrl.search.multirun",
        "mlrl.envs.unity.environment",
    ]
    if any(scenario.tracked for scenario in scenarios):
        load_mlflow(5)
        modules += ["mlflow.store.tracking.sqlalchemy_store", "mlrl.tracking.learning_curve"]
    for module in modules:
        import_module(module)
    for scenario in scenarios:  # Hydra's part is slow, and is remembered for each choice of groups.
        groups = re.findall(r"(?<!\S)(?:trainer|env|curriculum|tracking|tuned)=\S+", scenario.first)
        compose(Request(groups), quiet=True)
    victims.prepare()
    gc.freeze()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path("outputs/kills"))
    options = parser.parse_args()
    scenarios = {name: SCENARIOS[name] for name in options.names or SCENARIOS}
    out, hits, references = options.out.resolve() / f"seed-{options.seed}", [], {}
    preload(list(scenarios.values()))
    for number, (name, scenario) in enumerate(cycle(scenarios.items())):
        if (left := options.kills - len(hits)) <= 0:
            break
        record = out / f"{number}-{name}.json"
        if not record.exists():
            if name not in references:
                references[name] = Episode(scenario, out / f"alone-{name}")
                references[name].sit()
            episode = Episode(scenario, record.with_suffix(""))
            draw = random.Random(f"{options.seed} {number}")
            write_json(record, play(episode, references[name], draw, min(left, KILLS_AN_EPISODE)))
            shutil.rmtree(episode.folder)
        hits += [hit | {"scenario": name} for hit in json.loads(record.read_bytes())]
        print(f"Episode {number}, {name}: {len(hits)} kills survived", flush=True)
    for key in ("phase", "scenario", "target"):
        counts = Counter(hit[key] for hit in hits).most_common()
        print(f"By {key}: " + ", ".join(f"{name} {times}" for name, times in counts))
    print(f"{sum(os.times()[:4]):.0f} CPU seconds")


if __name__ == "__main__":
    main()
