"""Times Stable-Baselines3 or mlrl on a Gymnasium task, in one thread."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from processes import run
from unity import our_work

_LIKE_THE_PEER = "tuned=none tracking=none eval.interval=0 eval.episodes=1 run.threads=1 device=cpu"


@dataclass(frozen=True)
class GymWork:
    task: str
    steps: int
    copies: int
    algorithm: str
    arguments: Mapping[str, Any]
    """Stable-Baselines3's, from RL Zoo. `linear` names those that fall to zero."""
    overrides: str
    """The same in mlrl's keys."""

    def measure(self, peer: Path | None, configs: Path, folder: Path, seed: int) -> dict[str, Any]:
        if peer:
            script, result = Path(__file__).with_name("sb3.py"), folder / "sb3.json"
            order = json.dumps(vars(self) | {"seed": seed})
            memory = run([peer / "python", script, order, result], folder, {"OMP_NUM_THREADS": "1"})
            return json.loads(result.read_text()) | memory
        steps = self.steps + self.copies  # The frame that brings the last step's outcome counts too.
        game = f"env=gym env.id={self.task} env.num_envs={self.copies} trainer.max_steps={steps}"
        words = f"{_LIKE_THE_PEER} {self.overrides} {game} seed={seed} run.id=run".split()
        memory = run([sys.executable, "-m", "mlrl", *words, f"run.root='{folder}'"], folder, {})
        summary = json.loads((folder / "run" / "summary.json").read_text())
        rate = summary["behaviors"][self.task]["steps"] / summary["seconds"]
        return {"rate": rate, **memory, **our_work(folder / "run")}
