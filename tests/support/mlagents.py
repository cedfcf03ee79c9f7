"""Writing ML-Agents configs in tests."""

from pathlib import Path

import yaml

from mlrl.config.mlagents import load


def written(content, name="config.yaml"):
    """The path of a new file that holds this text or data."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else yaml.safe_dump(content), encoding="utf-8")
    return path


def resolved(content):
    return load(written(content)).data


def behavior(content):
    """The resolved settings of a behavior that is written as this text."""
    return resolved(f"behaviors:\n  A: {content}")["behaviors"]["A"]
