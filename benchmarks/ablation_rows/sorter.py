"""Both arms train on two to four tiles, and are scored on six."""

from pathlib import Path


def rows(folder: Path) -> list[dict]:
    return [
        {
            "feature": "attention",
            "baseline": "a flat network",
            "steps": 20_000,
            "both": ["env=sorter", "curriculum=sorter", "eval.parameters.num_tiles=6"],
            "without": ["network.entity_encode_type=flat"],
        }
    ]
