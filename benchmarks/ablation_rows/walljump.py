"""Both arms are scored on the highest wall."""

from pathlib import Path


def rows(folder: Path) -> list[dict]:
    return [
        {
            "feature": "the curriculum",
            "baseline": "the last lesson alone",
            "steps": 200_000,
            "both": ["env=walljump"],
            "with_feature": ["curriculum=walljump"],
            "without": ["curriculum=none"],
        }
    ]
