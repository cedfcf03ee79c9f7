"""The cue is out of sight by the time the agent chooses."""

from pathlib import Path


def rows(folder: Path) -> list[dict]:
    return [
        {
            "feature": "memory",
            "baseline": "no memory",
            "steps": 30_000,
            "both": ["env=hallway"],
            "without": ["network.memory=null"],
        }
    ]
