"""Seconds from the first step to a model that scores 95: Unity's PPO config against mlrl's tuned SAC."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

import yaml
from unity import UnityWork

from mlrl.cli.commands import eval as eval_command
from mlrl.utils.files import shipped

GOAL, EPISODES, GIVE_UP = 95, 100, 240_000


@dataclass(frozen=True)
class Race:
    game: Mapping[str, Any]

    def measure(self, peer: Path | None, configs: Path, folder: Path, seed: int) -> dict[str, Any]:
        result = (self._unitys() if peer else self._tuned()).measure(peer, configs, folder, seed)
        models = sorted((folder / "run").glob("*/*.onnx"), key=_step)
        model = next((each for each in models if _score(each) >= GOAL), None)
        if model is None:
            # The peer needs at least as long as it ran.
            return result | {"rate": 1 / result["seconds"] if peer else 0.0, "step": None}
        return result | {"rate": 1 / (model.stat().st_mtime - result["first"]), "step": _step(model)}

    def _unitys(self) -> UnityWork:
        changes = {"checkpoint_interval": 6000, "keep_checkpoints": 100}
        return UnityWork("ppo/3DBall.yaml", self.game, 500_000, changes, enough=_learnt)

    def _tuned(self) -> UnityWork:
        tuned = yaml.safe_load((shipped("conf") / "tuned" / "sac" / "3dball.yaml").read_text())
        steps, summary_freq = (tuned["trainer"].pop(key) for key in ("max_steps", "summary_freq"))
        changes = {
            "hyperparameters": tuned["trainer"],
            "network_settings": tuned["network"],
            "reward_signals": tuned["reward_signal"],
            "summary_freq": summary_freq,
            "checkpoint_interval": 1500,
            "keep_checkpoints": 100,
        }
        return UnityWork("sac/3DBall.yaml", self.game, steps, changes)


def _learnt(output: str) -> bool:
    """The peer is stopped once its training episodes reach the goal, which its models do about then."""
    summaries = re.findall(r"Step: (\d+)\. Time Elapsed: \S+ s\. Mean Reward: (\S+)\. ", output)
    return any(float(reward) >= GOAL or int(step) >= GIVE_UP for step, reward in summaries)


def _step(model: Path) -> int:
    return int(model.stem.rpartition("-")[2])


def _score(model: Path) -> float:
    """With sampled actions. Sixteen episodes first rule out a model that is far from the goal."""
    score = math.inf
    for episodes in (16, EPISODES):
        if score > GOAL / 2:
            with redirect_stdout(StringIO()) as output:
                eval_command.main([str(model), "env=3dball", f"--episodes={episodes}", "--json"])
            score = json.loads(output.getvalue())["behaviors"]["3DBall"]["mean"]
    return score
