"""Merges and diffs configs that are plain nested dicts."""

from collections.abc import Mapping
from typing import Any

_CHOICES = ("name", "sampler_type")


def merge(lower: Any, upper: Any) -> Any:
    """Merge `upper` into `lower` recursively. A section with a different `name` is replaced entirely."""
    if not isinstance(lower, Mapping) or not isinstance(upper, Mapping) or _differ_in_kind(lower, upper):
        return upper
    return {**lower, **{key: merge(lower.get(key), value) for key, value in upper.items()}}


def difference(lower: Any, whole: Any) -> Any:
    """The smallest config that gives `whole` when merged into `lower`. Keys missing from `whole` become
    null."""
    if not isinstance(lower, Mapping) or not isinstance(whole, Mapping) or _differ_in_kind(lower, whole):
        return whole
    changed = {
        key: difference(lower.get(key), value)
        for key, value in whole.items()
        if key not in lower or lower[key] != value
    }
    return changed | {key: None for key in lower if key not in whole}


def _differ_in_kind(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> bool:
    return any(key in lower and key in upper and lower[key] != upper[key] for key in _CHOICES)
