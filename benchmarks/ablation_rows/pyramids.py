"""Only the pyramid pays, and a wandering agent almost never reaches it."""

from pathlib import Path

from mlrl import job
from mlrl.cli.playing.recording import record
from mlrl.cli.playing.subject import Subject
from mlrl.config.compose import Request, compose

TEACHER = ("env=pyramids", "seed=100", "tracking=none", "eval.interval=0", "run.threads=1")
GENTLER = "trainer.learning_rate=1e-3"
"""What the sweep chose for the arms that have a recording."""


def recording(folder: Path) -> Path:
    """Ten episodes of a policy that found the pyramid by curiosity."""
    path = folder / "Pyramids.demo"
    if not path.exists():
        job.run(compose(Request([*TEACHER, f"run.root='{folder}'", "run.id=teacher", "run.force=true"])))
        record(Subject.open(str(folder / "teacher"), Request(["eval.episodes=10"])), path, None)
    return path


def rows(folder: Path) -> list[dict]:
    demo = f"demo_path='{recording(folder)}'"
    aids = {
        "curiosity": ["reward_signal=[extrinsic,curiosity]"],
        "RND": ["reward_signal=[extrinsic,rnd]"],
        "GAIL": ["reward_signal=[extrinsic,gail]", f"reward_signal.gail.{demo}", GENTLER],
        "cloning": ["reward_signal=[extrinsic]", f"cloning.{demo}", GENTLER],
    }
    return [
        {
            "feature": aid,
            "baseline": "extrinsic reward alone",
            "steps": 60_000,
            "both": ["env=pyramids"],
            "with_feature": overrides,
            "without": ["reward_signal=[extrinsic]"],
        }
        for aid, overrides in aids.items()
    ]
