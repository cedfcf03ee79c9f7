"""Reads stored configs, which are plain data, and finds the settings in which they differ."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

_IGNORED_KEYS = ("seed", "run", "tracking", "tuned", "sweep")
_COMPARED_RUN_KEYS = ("init_from", "ship")
"""The `run` keys that affect a score."""
_ADDED_SETTINGS: dict[str, dict[str, Any]] = {
    "trainer": {
        "target_kl": 0.02,
        "initial_std": 1.0,
        "normalize_value": False,
        "recompute_advantages": False,
    },
    "network": {"activation": "swish", "layer_norm": False, "scale_free": False},
    "env": {
        "eval_player": True,
        "wrappers": [],
        "workers": "auto",
        "vectorized": False,
        "pixel_order": "auto",
    },
    "eval": {"env_settings": {}},
    "cloning": {"pixel_order": "auto"},
    "gail": {"pixel_order": "auto"},
}
"""By section, the keys that older runs lack, with the values that those runs in effect had."""


def lookup(config: Any, *path: str, default: Any = None) -> Any:
    for key in path:
        if not isinstance(config, Mapping) or key not in config:
            return default
        config = config[key]
    return config


def trainer_name(config: Mapping[str, Any], behavior: str) -> str:
    return str(lookup(config, "behaviors", behavior, "trainer", "name") or lookup(config, "trainer", "name"))


def comparable_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """A config without the keys that only say which seed ran, where it ran and where it was recorded."""
    kept = {key: value for key, value in config.items() if key not in _IGNORED_KEYS}
    if isinstance(kept.get("env"), Mapping):
        kept["env"] = {key: value for key, value in kept["env"].items() if key != "port"}
    run = config.get("run") or {}
    return _with_added_settings(kept) | {"run": {key: run.get(key) for key in _COMPARED_RUN_KEYS}}


def _with_added_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    completed = dict(config)
    for key, section in config.items():
        if isinstance(section, Mapping):
            missing = {
                name: value for name, value in _ADDED_SETTINGS.get(key, {}).items() if name not in section
            }
            completed[key] = _with_added_settings(section) | missing
    return completed


def differences(config: Mapping[str, Any], configs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The settings in which `config` differs from the other `configs`, by dotted key.

    A different choice of a config group counts once, as `trainer=sac`, and not once for each of its keys.
    Only the training length is still listed.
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
        others = [peer for peer in peers if isinstance(peer, Mapping)] if key == "max_steps" else alike
        yield from _differences(node.get(key), [peer.get(key) for peer in others], inner)
