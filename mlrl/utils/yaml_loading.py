"""Loads a YAML or JSON config as plain data. All keys are strings, and no value is evaluated."""

import logging
import re
from contextlib import suppress
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from yaml.constructor import ConstructorError

from mlrl.core import limits
from mlrl.core.errors import InputError
from mlrl.utils.reading import read_text

_TAG = "tag:yaml.org,2002:"
_PLAIN = {_TAG + name for name in ("null", "bool", "int", "float", "str", "seq", "map")}
_LONGEST_NUMBER = 100
_SAVED_OBJECT = re.compile(rf"{_TAG}python/object(/apply|/new)?:(mlagents\.[\w.]+|collections\.defaultdict)")

log = logging.getLogger("mlrl")


def read(path: Path, text: str | None = None) -> dict[str, Any]:
    """The file's top-level section. A repeated key replaces the first with a warning, as ML-Agents allows."""
    data = load(text or config_text(path), path)
    if data is None:
        raise InputError(f"{path} is empty.")
    return data


def config_text(path: Path) -> str:
    return read_text(path, limits.CONFIG_BYTES, "a config")


def load(text: str, path: Path, *, hydra: bool = False) -> dict[str, Any] | None:
    """None if there are only comments. For `hydra`, `5e5` is a number and a repeated key an error."""
    return deepcopy(_parse_cached(text, path, _HydraLoader)) if hydra else _parse(text, path, _Loader)


def _parse(text: str, path: Path, loader: type["_Loader"]) -> dict[str, Any] | None:
    if path.suffix.lower() == ".json":
        text = text.replace("\t", " ")  # Tabs are the only JSON syntax that YAML rejects.
    try:
        data = loader(text, path).get_single_data()
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{path}, {_describe(error)}{_no_break_space_hint(text)}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{path}, line {line}: YAML allows no character U+{error.character:04X}") from None
    except (ValueError, OverflowError):
        raise InputError(f"{path} has an escape that stands for no character") from None
    if data is not None and not isinstance(data, dict):
        raise InputError(f"{path} should hold keys and values")
    return data


_parse_cached = lru_cache(maxsize=256)(_parse)
"""Each composition reads the same files again. Hydra's dialect logs no warnings, so none is lost."""


class _Extent(NamedTuple):
    """The size of a node with its aliases expanded."""

    values: int
    characters: int
    depth: int


class _Loader(yaml.SafeLoader):
    """Measures each node as it is read, so that a file past a limit is refused before it is built."""

    def __init__(self, text: str, path: Path) -> None:
        super().__init__(text)
        self._path = path
        self._extents: dict[yaml.Node, _Extent] = {}
        self._open = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark, self._open = self.peek_event().start_mark, self._open + 1
        alias, anchor = self.check_event(yaml.AliasEvent), self.peek_event().anchor
        _require_within(_Extent(len(self._extents), 0, self._open), mark)
        node: Any = super().compose_node(parent, index)
        if not alias:
            node = _untagged(node)
            if anchor:
                self.anchors[anchor] = node
        self._open -= 1
        if alias and node not in self._extents:
            raise _error("an alias holds itself", mark)
        # An alias gets an entry of its own, so that the entries count what has been read.
        self._extents[yaml.Node("", None, None, None) if alias else node] = self._measure(node)
        _require_within(self._extents[node], mark)
        return node

    def _measure(self, node: yaml.Node) -> _Extent:
        if node in self._extents:
            return self._extents[node]
        if isinstance(node, yaml.ScalarNode):
            node.value = _join_surrogates(node)
            return _Extent(1, len(node.value), 1)
        children = node.value
        if isinstance(node, yaml.MappingNode):
            self._check_keys([key for key, _ in node.value if key.tag != _TAG + "merge"])
            children = [child for pair in node.value for child in pair]
        values, characters, depths = zip(_Extent(1, 0, 0), *map(self._extents.get, children), strict=True)
        return _Extent(sum(values), sum(characters), 1 + max(depths))

    def _check_keys(self, keys: list[yaml.Node]) -> None:
        """Keep keys as written, so that a behavior can be `2048` or `No`, and point out repeated ones."""
        lines: dict[str, int] = {}
        for key in keys:
            if not isinstance(key, yaml.ScalarNode):
                raise _error("a key should be a name", key.start_mark)
            key.tag = _TAG + "str"
            if key.value in lines:
                self._repeated(key, lines[key.value])
            lines[key.value] = key.start_mark.line + 1

    def _repeated(self, key: yaml.Node, first: int) -> None:
        line = key.start_mark.line + 1
        log.warning(f"{self._path}, line {line}: '{key.value}' replaces the one on line {first}")

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if node.tag == _TAG + "timestamp":
            node.tag = _TAG + "str"  # `run_id: 2025-01-31` is a name.
        if node.tag not in _PLAIN:
            raise _error(f"the tag {node.tag.replace(_TAG, '!!')} is not allowed", node.start_mark)
        if node.tag in (_TAG + "int", _TAG + "float") and len(node.value) > _LONGEST_NUMBER:
            raise _error(f"a number has over {_LONGEST_NUMBER} digits", node.start_mark)
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError):
            raise _error(f"the value is no {node.tag.removeprefix(_TAG)}", node.start_mark) from None


class _HydraLoader(_Loader):
    def _repeated(self, key: yaml.Node, first: int) -> None:
        raise _error(f"'{key.value}' is on line {first} already. Keep one.", key.start_mark)


_HydraLoader.add_implicit_resolver(
    _TAG + "float", re.compile(r"[-+]?\d[\d_]*(\.[\d_]*)?[eE][-+]?\d+$", re.ASCII), list("-+0123456789")
)


def _untagged(node: yaml.Node) -> yaml.Node:
    """The plain data of a Python object in a saved `configuration.yaml`. No class is looked up."""
    if node.tag == _TAG + "python/tuple" and isinstance(node, yaml.SequenceNode):
        node.tag = _TAG + "seq"
    if isinstance(node, yaml.ScalarNode) or not (saved := _SAVED_OBJECT.fullmatch(node.tag)):
        return node
    empty = yaml.MappingNode(_TAG + "map", [], node.start_mark, node.end_mark)
    if isinstance(node, yaml.SequenceNode):  # The arguments: an enum's value, or an empty dict's factory.
        return next((argument for argument in node.value if argument.tag in _PLAIN), empty)
    if saved[1]:
        return next((value for key, value in node.value if key.value == "dictitems"), empty)
    node.tag = _TAG + "map"
    return node


def _join_surrogates(node: yaml.ScalarNode) -> str:
    """Join the surrogate pairs that JSON escapes produce, which PyYAML leaves separate."""
    with suppress(UnicodeError):
        if "\0" not in node.value:
            return node.value.encode("utf-16", "surrogatepass").decode("utf-16")
    raise _error("an escape stands for no character", node.start_mark)


def _require_within(extent: _Extent, mark: Any) -> None:
    if extent.depth > limits.CONFIG_DEPTH:
        raise _error(f"this is nested too deeply, over {limits.CONFIG_DEPTH} levels", mark)
    if extent.values > limits.CONFIG_VALUES:
        raise _error(f"there are over {limits.CONFIG_VALUES:,} keys and values, aliases included", mark)
    if extent.characters > limits.CONFIG_BYTES:
        raise _error(f"aliases expand to over {limits.CONFIG_BYTES // limits.MB} MB", mark)


def _error(problem: str, mark: Any) -> ConstructorError:
    return ConstructorError(problem=problem, problem_mark=mark)


def _no_break_space_hint(text: str) -> str:
    """A hint about no-break spaces, which come with text copied from web pages and are not YAML
    whitespace."""
    before, found, _ = text.partition("\N{NO-BREAK SPACE}")
    return f" (line {len(f'{before}.'.splitlines())} has a no-break space)" if found else ""


def _describe(error: yaml.MarkedYAMLError) -> str:
    problem = " ".join(filter(None, [error.context, error.problem]))
    if "'\\t'" in problem:
        problem = "YAML allows no tab here. Use spaces."
    return f"line {error.problem_mark.line + 1}: {problem}" if error.problem_mark else problem
