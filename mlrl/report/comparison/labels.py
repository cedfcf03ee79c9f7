"""Labels groups of runs by what the user varied, and otherwise by the settings in which they differ."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from mlrl.report.comparison.runs import ScoredRun
from mlrl.report.configs import differences, lookup
from mlrl.report.formatting import format_list, format_value
from mlrl.utils.redaction import redact_config

Seeds = Sequence[ScoredRun]
"""Runs of one game that differ only in their seeds."""

_KEYS_IN_LABEL = 3
_NEVER_IN_LABEL = ("seed", "env", "env.id", "env.port", "run", "tracking", "sweep", "hydra")
_ABSENT = object()


def short_labels(groups: Sequence[Mapping[str, Any]], limit: int = _KEYS_IN_LABEL) -> list[str]:
    """Label each group by its differences. Keys and paths are shortened where that loses nothing."""
    keys = {key for group in groups for key in group}
    uses = Counter(key.rpartition(".")[2] for key in keys)
    short = {key: last if uses[last := key.rpartition(".")[2]] == 1 else key for key in keys}
    shared = {key: _shared_folder(groups, key) for key in keys}
    parts = [
        [f"{short[key]}={format_value(value).removeprefix(shared[key])}" for key, value in group.items()]
        for group in groups
    ]
    return [format_list(words, limit, " ") or "all runs" for words in parts]


def _shared_folder(groups: Sequence[Mapping[str, Any]], key: str) -> str:
    paths = {format_value(group[key]) for group in groups if key in group}
    if not key.endswith("path") or len(paths) < 2:
        return ""
    prefix = os.path.commonprefix(list(paths))  # noqa: RUF071, since the runs may be from another system.
    return prefix[: max(prefix.rfind("/"), prefix.rfind("\\")) + 1]


def number_duplicates(labels: Sequence[str]) -> list[str]:
    uses, seen = Counter(labels), Counter[str]()
    numbered = []
    for label in labels:
        seen[label] += 1
        numbered.append(f"{label} ({seen[label]})" if uses[label] > 1 else label)
    return numbered


def label_groups(groups: Sequence[Seeds]) -> list[tuple[str, dict[str, Any]]]:
    """Each group's label, and the settings that it stands for. A label means the same in every game."""
    names = _sweep_names(groups)
    plain = [index for index in range(len(groups)) if index not in names]
    varied = dict(zip(plain, _varied([groups[index] for index in plain]), strict=True))
    limit = max([_KEYS_IN_LABEL, *map(len, varied.values())])

    alike = defaultdict(list)
    for index in plain:
        alike[groups[index][0].game, repr(varied[index])].append(index)
    for indices in alike.values():
        for index in indices if len(indices) > 1 else ():
            varied[index] = varied[index] | _what_differs(groups[index], [groups[each] for each in indices])
            origins = {run.origin for run in groups[index]}
            if len(varied[index]) > limit and len(origins) == 1 and groups[index][0].parent is None:
                names[index] = origins.pop()

    meanings = [(names.get(index), repr(varied.get(index))) for index in range(len(groups))]
    distinct = {meaning: redact_config(varied.get(index, {})) for index, meaning in enumerate(meanings)}
    texts = [
        name or (text if settings or len(distinct) == 1 else "defaults")
        for ((name, _), settings), text in zip(
            distinct.items(), short_labels(list(distinct.values()), limit), strict=True
        )
    ]
    labels = dict(zip(distinct, number_duplicates(texts), strict=True))
    return [(labels[meaning], distinct[meaning]) for meaning in meanings]


def _sweep_names(groups: Sequence[Seeds]) -> dict[int, str]:
    """A sweep's candidates keep the names that its report gives them."""
    several = len({run.parent for runs in groups for run in runs}) > 1
    return {
        index: f"{runs[0].origin}/{runs[0].role}" if several else runs[0].role
        for index, runs in enumerate(groups)
        if runs[0].role and all(run.role == runs[0].role and run.parent == runs[0].parent for run in runs)
    }


def _varied(groups: Sequence[Seeds]) -> list[dict[str, Any]]:
    """Each group's trainer, and its values of the keys that the user typed and that vary within a game."""
    typed = [{key: text for run in runs for key, text in run.overrides.items()} for runs in groups]
    games = [runs[0].game for runs in groups]
    varied: list[dict[str, Any]] = [{} for _ in groups]
    for key in filter(_may_label, dict.fromkeys(["trainer", *(key for each in typed for key in each)])):
        values = [_value(runs[0], key, each.get(key)) for runs, each in zip(groups, typed, strict=True)]
        if key == "trainer":
            varies = len(set(map(repr, values))) > 1
        else:
            varies = len(set(zip(games, map(repr, values), strict=True))) > len(set(games))
            defaults = {repr(value) for value, each in zip(values, typed, strict=True) if key not in each}
            if len(defaults) > 1 or len(set(games)) > 1:  # Each trainer and game has its own default.
                values = [
                    value if key in each else _ABSENT for value, each in zip(values, typed, strict=True)
                ]
        for settings, value in zip(varied, values, strict=True):
            if varies and value is not _ABSENT:
                settings[key] = value
    return varied


def _may_label(key: str) -> bool:
    section = key.partition(".")[0]
    return key in ("run.init_from", "run.ship") or (
        key not in _NEVER_IN_LABEL and (section == "env" or section not in _NEVER_IN_LABEL)
    )


def _value(run: ScoredRun, key: str, typed: str | None) -> Any:
    """A setting's value, so that 1e-3 and 0.001 are the same. A config group has the name of its choice."""
    value = lookup(run.settings, *key.split("."), default=_ABSENT)
    if value is not _ABSENT and value is not None and not isinstance(value, Mapping):
        return value
    if typed is not None:
        return "none" if typed in ("", "null") else typed
    return lookup(value, "name", default=_ABSENT) if value else "none"


def _what_differs(runs: Seeds, peers: Sequence[Seeds]) -> dict[str, Any]:
    """Tells apart groups for which the user typed the same, as when the settings came from a file."""
    found = differences(runs[0].settings, [peer[0].settings for peer in peers])
    twins = [peer for peer in peers if peer[0].settings == runs[0].settings]
    if len(twins) == 1:
        return found
    if len({build_of(twin) for twin in twins}) == len(twins):
        return found | {"build": (build_of(runs) or "unknown")[:8]}
    return found | {
        "run": runs[0].origin if len({twin[0].origin for twin in twins}) == len(twins) else runs[0].name
    }


def build_of(runs: Seeds) -> str | None:
    return next((run.info.build for run in runs if run.info.build), None)
