"""Finds the settings in which runs differ, and makes short labels of them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mlrl.report.formatting import format_list, format_value

_IGNORED_KEYS = ("seed", "run", "tracking", "tuned", "sweep")
_COMPARED_RUN_KEYS = ("init_from", "ship")
"""The `run` keys that affect a score."""
_KEYS_IN_LABEL = 3


def comparable_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """A config without the keys that only say which seed ran, where it ran and where it was recorded."""
    kept = {key: value for key, value in config.items() if key not in _IGNORED_KEYS}
    if isinstance(kept.get("env"), Mapping):
        kept["env"] = {key: value for key, value in kept["env"].items() if key != "port"}
    run = config.get("run") or {}
    return kept | {"run": {key: run.get(key) for key in _COMPARED_RUN_KEYS}}


def differences(config: Mapping[str, Any], configs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The settings in which `config` differs from the other `configs`, by dotted key.

    A different choice of a config group counts once, as `trainer=sac`, and not once for each of its keys.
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
    """Label each group by its differences. Keys are shortened to their last part where that is unique."""
    keys = {key for group in groups for key in group}
    uses = Counter(key.rpartition(".")[2] for key in keys)
    short = {key: last if uses[last := key.rpartition(".")[2]] == 1 else key for key in keys}
    parts = [[f"{short[key]}={format_value(value)}" for key, value in group.items()] for group in groups]
    return [format_list(words, limit, " ") or "all runs" for words in parts]


def number_duplicates(labels: Sequence[str]) -> list[str]:
    uses, seen = Counter(labels), Counter[str]()
    numbered = []
    for label in labels:
        seen[label] += 1
        numbered.append(f"{label} ({seen[label]})" if uses[label] > 1 else label)
    return numbered
