"""Only the goal signal says which colour pays."""

from pathlib import Path


def rows(folder: Path) -> list[dict]:
    return [
        {
            "feature": "the goal signal",
            "baseline": "the signal hidden",
            "steps": 30_000,
            "both": ["env=gridworld"],
            "without": ["env.hide_goal=true"],
        }
    ]
