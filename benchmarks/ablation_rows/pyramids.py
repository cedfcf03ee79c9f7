"""Only the brick pays, and a wandering agent almost never reaches it."""

from pathlib import Path

from mlrl import job
from mlrl.cli.playing.arguments import load_target
from mlrl.cli.playing.recording import record
from mlrl.config.compose import Request, compose

TEACHER = (
    "env=pyramids reward_signal=[extrinsic,rnd] seed=100 stop.score=1.4 trainer.max_steps=400000 "
    "eval.interval=10000 tracking=none run.threads=1"
)


def recording(folder: Path) -> Path:
    """Ten episodes of a policy that found the brick by RND."""
    path = folder / "Pyramids.demo"
    if not path.exists():
        job.run(
            compose(Request([*TEACHER.split(), f"run.root='{folder}'", "run.id=teacher", "run.force=true"]))
        )
        record(load_target(str(folder / "teacher"), ["eval.episodes=10"], None), path, None)
    return path


def rows(folder: Path) -> list[dict]:
    demo = f"demo_path='{recording(folder)}'"
    aids = {
        "curiosity": (160_000, ["reward_signal=[extrinsic,curiosity]"]),
        "RND": (160_000, ["reward_signal=[extrinsic,rnd]"]),
        "GAIL": (60_000, ["reward_signal=[extrinsic,gail]", f"reward_signal.gail.{demo}"]),
        "cloning": (60_000, ["reward_signal=[extrinsic]", f"cloning.{demo}"]),
    }
    return [
        {
            "feature": aid,
            "baseline": "extrinsic reward alone",
            "steps": steps,
            "seeds": range(6, 11),
            "both": ["env=pyramids"],
            "with_feature": overrides,
            "without": ["reward_signal=[extrinsic]"],
        }
        for aid, (steps, overrides) in aids.items()
    ]
