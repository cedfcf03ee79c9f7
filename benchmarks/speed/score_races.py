"""Seconds from a trainer's command to a saved policy that reaches a game's goal on new episodes.

Each side saves its policy at intervals. These are scored at no cost to it, and the first that reaches the
goal counts. mlrl runs at its default settings with `stop.score`, which gives a second time: until its own
evaluation has seen the goal and the model is exported. If luck stopped it too early, it is resumed with a
higher `stop.score`, and the times add up. Both sides use one thread for small networks.

With one player, ML-Agents learns the same however long a step takes. Its steps to the goal are therefore
counted once, on a player that does not wait, and turned into seconds at its pace just before mlrl's runs.
"""

import json
import re
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import KW_ONLY, asdict, dataclass, field
from io import StringIO
from pathlib import Path
from typing import Any

import yaml
from processes import run
from records import Result
from screening import score_if_near
from unity import player_records, write_player

from mlrl.cli.commands import eval as eval_command
from mlrl.runs.folder import RunFolder
from mlrl.training.checkpoints.io import Checkpoints

TUTORIAL = {
    "trainer_type": "ppo",
    "hyperparameters": {"batch_size": 64, "buffer_size": 2048},
    "network_settings": {"normalize": True, "goal_conditioning_type": "none"},
}
_EXPORTED = re.compile(r"Exported (.+-(\d+)\.onnx)")
Saved = dict[Path, float]
"""Checkpoints, each with the seconds of training that led to it."""


@dataclass(frozen=True)
class Race(ABC):
    """A kept result is measured again when one of these fields changes."""

    task: str
    goal: float
    best: float
    """About the highest score there is."""
    cap: int
    """The steps after which the peer gives up."""
    _: KW_ONLY
    episodes: int = 200
    peer_interval: int = 10_000
    our_interval: int = 4000
    """The steps between two saved policies."""

    def ours(self, folder: Path, game: Sequence[str], variables: Mapping[str, str]) -> Result:
        stopped, saved = self._train_to_goal(folder, game, variables)
        checkpoints = (
            {**self.scored(path, int(path.stem.removeprefix("step-"))), "seconds": seconds}
            for path, seconds in saved.items()
        )
        first = next((each for each in checkpoints if each["reached"]), stopped)
        return {**first, "stopped": stopped, "players": stopped["players"], "peak": stopped["peak"]}

    def _train_to_goal(
        self, folder: Path, game: Sequence[str], variables: Mapping[str, str]
    ) -> tuple[Result, Saved]:
        """Run mlrl with `stop.score` until the model that it exports reaches the goal."""
        words = [sys.executable, "-m", "mlrl", *game, f"run.root='{folder}'", "run.id=run"]
        words += [f"run.checkpoint_interval={self.our_interval}", "run.keep_checkpoints=0"]
        trained, saved, seconds, peak = RunFolder(folder / "run"), Saved(), 0.0, 0.0
        for resumes, margin in enumerate((0, 0.25, 0.5, 1)):
            score, start = self.goal + margin * (self.best - self.goal), time.time()
            command = [*words, f"stop.score={score}", f"run.resume={resumes > 0}"]
            peak = max(peak, run(command, folder, variables)["peak"])
            for path in Checkpoints(trained.checkpoints).paths():
                saved.setdefault(path, seconds + path.stat().st_mtime - start)
            summary = trained.summary()
            behavior, model = summary.behavior(), trained.model(summary.default_behavior)
            seconds += model.stat().st_mtime - start
            result = {**self.scored(model, behavior.steps), "seconds": seconds, "resumes": resumes}
            if result["reached"] or summary.stop_reason != "score":
                break
        return result | {"players": summary.num_envs, "peak": peak}, saved

    def scored(self, model: Path, step: int) -> Result:
        words = [str(model), *self.scoring_game, *(["--policy=last"] if model.suffix == ".pt" else [])]

        def play(episodes: int) -> tuple[float, float]:
            with redirect_stdout(StringIO()) as output:
                eval_command.main([*words, f"--episodes={episodes}", "--json"])
            (score,) = json.loads(output.getvalue())["behaviors"].values()
            return score["mean"], score["std"]

        return {"step": step, **score_if_near(play, self.goal, self.episodes)}

    @property
    @abstractmethod
    def scoring_game(self) -> Sequence[str]:
        """The overrides of the game in which models are scored."""

    @abstractmethod
    def measure(self, peer: Path | None, folder: Path, seed: int) -> Result:
        """Train to the goal with the peer whose programs are in `peer`, or else with mlrl."""


@dataclass(frozen=True)
class BuildRace(Race):
    """A game behind a player that waits, against `mlagents-learn`. A game with a camera needs its window."""

    game: Mapping[str, Any]
    peer_players: int = 1
    step_seconds: float = 0.004
    peer_config: Mapping[str, Any] = field(default_factory=TUTORIAL.copy)

    @property
    def scoring_game(self) -> Sequence[str]:
        keys = (f"env.{key}={value}" for key, value in self.game.items() if key != "name")
        return f"env={self.game['name']}", *keys

    def measure(self, peer: Path | None, folder: Path, seed: int) -> Result:
        if peer:
            return self._count_steps(peer, folder, seed)
        player, variables = write_player(folder, {**self.game, "pause": self.step_seconds})
        headless = f"env.no_graphics={'height' not in self.game}"
        return self.ours(folder, ["env=unity", f"env.path='{player}'", headless, f"seed={seed}"], variables)

    def pace(self, peer: Path, folder: Path) -> Result:
        """ML-Agents' seconds until its first action, and for each step between its first two models."""
        start = time.time()
        peak = self._learn(peer, folder, 0, self.step_seconds, lambda models: len(models) >= 2)
        (early, one), (late, other), *_ = sorted(_models((folder / "output.log").read_text()).items())
        each = (other.stat().st_mtime - one.stat().st_mtime) / (late - early)
        first = min(record["first"] for record in player_records(folder))
        return {"start": first - start, "step_seconds": each, "peak": peak}

    def timed(self, counted: Result, pace: Result) -> Result:
        """ML-Agents' result with its seconds. A goal counts as reached halfway between two scored models."""
        step = counted["step"] - self.peer_interval // 2 * counted["reached"]
        seconds = pace["start"] + step * pace["step_seconds"]
        return {**counted, "step": step, "seconds": seconds, "peak": pace["peak"]}

    def _count_steps(self, peer: Path, folder: Path, seed: int) -> Result:
        results: list[Result] = []

        def enough(models: Mapping[int, Path]) -> bool:
            for step in sorted(models)[len(results) :]:
                results.append(self.scored(models[step], step))
                if results[-1]["reached"] or step > self.cap - self.peer_interval / 2:
                    return True
            return False

        self._learn(peer, folder, seed, 0, enough)
        return results[-1]

    def _learn(
        self, peer: Path, folder: Path, seed: int, pause: float, enough: Callable[[Mapping[int, Path]], bool]
    ) -> object:
        """Run `mlagents-learn` until its models, by step, are `enough`. Returns its peak memory."""
        player, variables = write_player(folder, {**self.game, "pause": pause})
        config = folder / "config.yaml"
        saving = dict.fromkeys(("summary_freq", "checkpoint_interval"), self.peer_interval)
        settings = {**self.peer_config, **saving, "keep_checkpoints": 100}
        config.write_text(yaml.safe_dump({"default_settings": settings}))
        flags = [
            f"--env={player}",
            f"--num-envs={self.peer_players}",
            f"--seed={seed}",
            "--timeout-wait=3600",
        ]
        command = [peer / "mlagents-learn", config, *flags, f"--results-dir={folder}", "--run-id=run"]
        return run(command, folder, variables, lambda output: enough(_models(output)))["peak"]


def _models(output: str) -> dict[int, Path]:
    return {int(step): Path(path) for path, step in _EXPORTED.findall(output)}


@dataclass(frozen=True)
class GymRace(Race):
    """A Gymnasium task under the general recipe, against Stable-Baselines3's PPO."""

    arguments: Mapping[str, Any]
    """RL Zoo's settings. `linear` names those that fall to zero over `steps`."""

    @property
    def scoring_game(self) -> Sequence[str]:
        return "env=gym", f"env.id={self.task}"

    def measure(self, peer: Path | None, folder: Path, seed: int) -> Result:
        if peer is None:
            return self.ours(folder, [*self.scoring_game, "tuned=general", f"seed={seed}"], {})
        script, result = Path(__file__).with_name("sb3_score.py"), folder / "sb3.json"
        order = asdict(self) | {"seed": seed, "start": time.time()}
        run([peer / "python", script, json.dumps(order), result], folder, {"OMP_NUM_THREADS": "1"})
        return json.loads(result.read_text())
