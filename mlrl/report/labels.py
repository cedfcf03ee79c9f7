"""Telling runs' settings apart, and naming the differences briefly."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mlrl.report.formatting import format_list, format_value

_INCIDENTAL = ("seed", "run", "tracking", "tuned", "sweep")
_OF_THE_RESULT = ("init_from", "ship")
"""The `run` keys that change a score."""
_KEYS_IN_LABEL = 3


def comparable_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """A config without what only says which seed ran, where, and where it was recorded."""
    kept = {key: value for key, value in config.items() if key not in _INCIDENTAL}
    if isinstance(kept.get("env"), Mapping):
        kept["env"] = {key: value for key, value in kept["env"].items() if key != "port"}
    run = config.get("run") or {}
    return kept | {"run": {key: run.get(key) for key in _OF_THE_RESULT}}


def differences(config: Mapping[str, Any], configs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """What sets `config` apart among `configs`, by dotted key.

    Another choice of a group counts once, as `trainer=sac`, and not for every key that comes with it.
    """
    return dict(_differences(config, configs, ""))


def _differences(node: Any, peers: Sequence[Any], path: str) -> Iterator[tuple[str, Any]]:
    if all(peer == node for peer in peers):
        return
    if not isinstance(node, Mapping):
        yield path, node
        return
    alike = [peer for peer in peers if isinstance(peer, Mapping) and peer.get("name") == node.get("name")]
    if len(alike) < len(peers):
        name = node.get("name")
        yield path, "on" if name in (None, path.rpartition(".")[2]) else name
    for key in dict.fromkeys(key for peer in alike for key in peer):
        inner = f"{path}.{key}" if path else str(key)
        yield from _differences(node.get(key), [peer.get(key) for peer in alike], inner)


def short_labels(groups: Sequence[Mapping[str, Any]], limit: int = _KEYS_IN_LABEL) -> list[str]:
    """A label for each group's differences, with a key cut to its last part where that is unambiguous."""
    keys = {key for group in groups for key in group}
    uses = Counter(key.rpartition(".")[2] for key in keys)
    short = {key: last if uses[last := key.rpartition(".")[2]] == 1 else key for key in keys}
    parts = [[f"{short[key]}={format_value(value)}" for key, value in group.items()] for group in groups]
    return [format_list(words, limit, " ") or "all runs" for words in parts]


def number_duplicates(labels: Sequence[str]) -> list[str]:
    """The labels, numbered where they repeat."""
    uses, seen = Counter(labels), Counter[str]()
    numbered = []
    for label in labels:
        seen[label] += 1
        numbered.append(f"{label} ({seen[label]})" if uses[label] > 1 else label)
    return numbered
