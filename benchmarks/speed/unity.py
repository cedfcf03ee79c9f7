"""Times `mlagents-learn` or `mlrl learn` on one config file and one player."""

import json
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from processes import PLAYER, run

from mlrl.training.checkpoints.saved_run import SavedRun


@dataclass(frozen=True)
class UnityWork:
    config: str
    """A file under ML-Agents' `config` folder. Its one behavior's settings are given to the game's."""
    game: Mapping[str, Any]
    steps: int
    changes: Mapping[str, Any] = field(default_factory=dict)
    """To the behavior's keys, a section at a time."""
    players: int = 1
    overrides: tuple[str, ...] = ()
    """For mlrl, which otherwise has its default settings, with evaluation and MLflow."""

    def measure(self, peer: Path | None, configs: Path, folder: Path, seed: int) -> dict[str, Any]:
        (settings,) = yaml.safe_load((configs / self.config).read_text())["behaviors"].values()
        for key, value in {"max_steps": self.steps, **self.changes}.items():
            settings[key] = settings[key] | value if isinstance(value, dict) else value
        config, (player, variables) = folder / "config.yaml", write_player(folder, self.game)
        config.write_text(yaml.safe_dump({"default_settings": settings}))
        ours = [sys.executable, "-m", "mlrl", "learn", *(f"--set={word}" for word in self.overrides)]
        flags = [
            f"--env={player}",
            f"--results-dir={folder}",
            "--run-id=run",
            "--torch-device=cpu",
            f"--seed={seed}",
        ]
        trainer = [peer / "mlagents-learn"] if peer else ours
        start = time.time()
        memory = run([*trainer, config, *flags, f"--num-envs={self.players}"], folder, variables)
        process_seconds = time.time() - start
        records = player_records(folder)
        first = min(record["first"] for record in records)
        seconds = max(record["first"] + record["seconds"] for record in records) - first
        timers = json.loads((folder / "run" / "run_logs" / "timers.json").read_text())
        return {
            "rate": sum(record["steps"] for record in records) / seconds,
            "seconds": seconds,
            "process_seconds": process_seconds,
            "player": sum(record["busy"] / record["seconds"] for record in records) / len(records),
            **memory,
            **(_peer_work(timers) if peer else our_work(folder / "run")),
        }


def write_player(folder: Path, game: Mapping[str, Any]) -> tuple[Path, dict[str, str]]:
    """A build that plays `game`, and the environment variables that it needs."""
    player = folder / "player.x86_64"
    player.write_text('#!/bin/sh\nOMP_NUM_THREADS=1 exec "$SPEED_PYTHON" "$SPEED_PLAYER" "$@"\n')
    player.chmod(0o755)
    return player, {
        "SPEED_GAME": json.dumps(game),
        "SPEED_RECORDS": str(folder),
        "SPEED_PYTHON": sys.executable,
        "SPEED_PLAYER": str(PLAYER),
    }


def player_records(folder: Path) -> list[dict[str, float]]:
    """What the stopwatch of each training player measured."""
    return [json.loads(path.read_text()) for path in folder.glob("player-*.json")]


def our_work(run_folder: Path) -> dict[str, Any]:
    saved = SavedRun.open(run_folder)
    split = json.loads((run_folder / "summary.json").read_text())["time_split"]
    return {"minibatches": int(saved.weights(saved.behaviors[0])["optimizer.steps"][0]), "split": split}


def _peer_work(timers: Mapping[str, Any]) -> dict[str, Any]:
    def named(node: Mapping[str, Any], ending: str) -> Iterator[Mapping[str, Any]]:
        for name, child in node.get("children", {}).items():
            yield from [child] if name.endswith(ending) else named(child, ending)

    def seconds(ending: str) -> float:
        return sum(node["total"] for node in named(timers, ending))

    inference, update = seconds("Policy.evaluate"), seconds("_update_policy")
    return {
        "minibatches": sum(node["count"] for node in named(timers, "Optimizer.update")),
        "split": {
            "game": seconds("env_step") - inference,
            "inference": inference,
            "update": update,
            "trajectories": seconds("process_trajectory") - seconds("_checkpoint"),
        },
    }
