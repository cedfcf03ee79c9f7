"""Seeded damage. MLRL_FUZZ=30 makes every fuzz test try 30 times as many cases."""

import copy
import os

SCALE = int(os.environ.get("MLRL_FUZZ", "1"))
ODD_VALUES = (
    *(None, True, 0, -1, 0.5, 2**31, 10**30, 1e308, float("nan"), float("inf")),
    *("", "a", "5e5", "none", "???", "${a}", "${", "../a", "a/b", "~nobody/a", "a\0", "é" * 300, "\ud800"),
    *([], [[]], [None], ["a", 1], [{"a": 1}], {}, {"a": None}, {"": {}}, {"name": []}),
)
_SYNTAX = (*":-?,[]{}#&*!|>'\"%@`\t\n \\=().", "<<: ", "!!int ", "&a ", "*a", "---\n", "0x", "\\U", "${", "~")


def mutated(data, rng):
    """Plain data in which a value or two was replaced, removed or renamed, or swapped for another part."""
    data = copy.deepcopy(data)
    for _ in range(rng.choice([1, 1, 2])):
        if not (places := list(_places(data))):
            break
        (parent, key), (other, other_key) = rng.choice(places), rng.choice(places)
        match rng.randrange(8):
            case 0:
                del parent[key]
            case 1:
                parent[key] = copy.deepcopy(other[other_key])
            case 2 if isinstance(parent, dict):
                parent[str(rng.choice([other_key, rng.choice(ODD_VALUES)]))] = parent.pop(key)
            case _:
                parent[key] = copy.deepcopy(rng.choice(ODD_VALUES))
    return data


def mistyped(text, rng):
    for _ in range(rng.choice([1, 1, 3])):
        place = rng.randrange(len(text) + 1)
        text = text[:place] + rng.choice([*_SYNTAX, ""]) + text[place + rng.choice([0, 1, 1, 9]) :]
    return text


def _places(data):
    for key in data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ():
        yield data, key
        yield from _places(data[key])
