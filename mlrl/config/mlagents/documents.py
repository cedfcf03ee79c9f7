"""Reading a user's YAML or JSON file as plain data."""

import json
import logging
from pathlib import Path
from typing import Any

import yaml

from mlrl.core.errors import InputError

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000
"""With every alias written out, since a few lines of aliases can stand for billions of values."""

_TEXT = "tag:yaml.org,2002:str"
_MERGE = "tag:yaml.org,2002:merge"

log = logging.getLogger("mlrl")


class _Loader(yaml.SafeLoader):
    """Leaves dates as text, because `run_id: 2025-01-31` is a name."""


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read(path: Path) -> dict[str, Any]:
    """The file's top-level section. All keys are text, and no value is ever evaluated."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES:,} bytes, which is too large for a config")
    try:
        data = json.loads(content) if path.suffix.lower() == ".json" else _parse_yaml(content, path)
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{path}, {_describe(error)}") from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path} is not UTF-8 text, from position {error.position}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply, or an alias holds itself") from None
    if not isinstance(data, dict):
        raise InputError(f"{path} " + ("is empty" if data is None else "should hold keys and values"))
    return data


def _parse_yaml(content: bytes, path: Path) -> Any:
    loader = _Loader(content)
    root = loader.get_single_node()
    if root is None:
        return None
    if _inspect(root, path, {}) > MAX_VALUES:
        raise ValueError(f"its aliases expand to more than {MAX_VALUES:,} values")
    return loader.construct_document(root)


def _inspect(node: yaml.Node, path: Path, sizes: dict[yaml.Node, int]) -> int:
    """Count the values that a node stands for, checking each section's keys once on the way."""
    if node not in sizes:
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            _check_keys([key for key, _ in node.value if key.tag != _MERGE], path)
            children = [value for _, value in node.value]
        sizes[node] = 1 + sum(_inspect(child, path, sizes) for child in children)
    return sizes[node]


def _check_keys(keys: list[yaml.Node], path: Path) -> None:
    """Keep keys as written, so that a behavior can be `2048` or `No`, and point out repeated ones."""
    lines: dict[str, int] = {}
    for key in keys:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise ValueError(f"the key on line {line} should be a name")
        key.tag = _TEXT
        if key.value in lines:
            log.warning(f"{path}, line {line}: '{key.value}' replaces the one on line {lines[key.value]}")
        lines[key.value] = line


def _describe(error: yaml.MarkedYAMLError) -> str:
    problem = " ".join(filter(None, [error.context, error.problem]))
    if "'\\t'" in problem:
        problem = "YAML allows no tab here. Use spaces."
    return f"line {error.problem_mark.line + 1}: {problem}" if error.problem_mark else problem
