"""Changes values in YAML text, and keeps its comments, order, anchors and spelling."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any, Final

import yaml
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.constructor import RoundTripConstructor
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scalarstring import SingleQuotedScalarString

KeyPath = tuple[Any, ...]
"""The keys and list indices that lead to a value."""
REMOVED: Final = object()
_MERGE, _REPEATED = "<<", "__repeated_key_"


def differences(old: Any, new: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """The changes that turn `old` into `new`."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in {**new, **old}:
            yield from differences(old.get(key, REMOVED), new.get(key, REMOVED), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, (*path, index))
    elif old != new:
        yield path, new


def edit(text: str, changes: Mapping[KeyPath, Any]) -> str:
    """Missing sections are added. A change inside an anchor also reaches its aliases, but not the reverse.

    Raises `YAMLError` for text that ruamel.yaml cannot read.
    """
    codec = _codec(text)
    document = codec.load(text)
    for (*parents, key), value in changes.items():
        section = _own_section(document, parents)
        if value is REMOVED:
            section.pop(key, None)
        else:
            section[key] = _spelled(value)
    codec.dump(document, output := io.StringIO())
    dumped = re.sub(rf"{_REPEATED}\d+", "", output.getvalue())
    restored = _with_original_lines(dumped, text)
    with suppress(YAMLError):
        if codec.load(restored) == codec.load(dumped):
            return restored
    return dumped


class _TextResolver(VersionedResolver):
    """Reads every scalar as text, so that `5.0e5`, `True` and `null` are written back as they were."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is ScalarNode and value:
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


class _Constructor(RoundTripConstructor):
    """Of a repeated key, the last one counts. The others stay in the document under a marked name."""

    def construct_mapping(self, node: Any, maptyp: Any, deep: bool = False) -> Any:  # type: ignore[override]
        last = {key.value: key for key, _ in node.value}
        for number, (key, _) in enumerate(node.value):
            if last[key.value] is not key:
                key.value += f"{_REPEATED}{number}"
        return super().construct_mapping(node, maptyp, deep)


def _codec(text: str) -> YAML:
    codec = YAML()
    codec.Resolver, codec.Constructor = _TextResolver, _Constructor
    codec.preserve_quotes, codec.width = True, 2**20
    indents = (_indent(line) for line in text.splitlines() if _is_content(line))
    step = next(filter(None, indents), 2)
    listed = re.search(r"(?m)^( *)\w.*:\s*\n\1( *)- ", text)
    offset = len(listed[2]) if listed else step
    codec.indent(mapping=step, sequence=offset + 2, offset=offset)
    return codec


def _own_section(document: Any, path: list[Any]) -> Any:
    """The section at `path`. One that is an alias, or that comes from a merge key, gets its own place."""
    section = document
    for depth, key in enumerate(path, 1):
        child = section[key] if isinstance(section, list) else section.get(key)
        if child is None:
            child = _copy(_inherited(section, key))
        elif isinstance(child, dict | list) and _first_path(document, child) != tuple(path[:depth]):
            child = CommentedMap({_MERGE: child}) if isinstance(child, dict) else _copy(child)
        section[key] = child if isinstance(child, dict | list) else CommentedMap()
        section = section[key]
    return section


def _inherited(section: Any, key: str) -> Any:
    merged = section.get(_MERGE, [])
    for source in merged if isinstance(merged, list) else [merged]:
        if (value := source.get(key) or _inherited(source, key)) is not None:
            return value
    return None


def _first_path(node: Any, wanted: Any, path: KeyPath = ()) -> KeyPath | None:
    if node is wanted:
        return path
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    return next(filter(None, (_first_path(child, wanted, (*path, key)) for key, child in children)), None)


def _copy(node: Any) -> Any:
    """A copy without anchors and comments."""
    if isinstance(node, dict):
        return {key: child if key == _MERGE else _copy(child) for key, child in node.items()}
    return list(map(_copy, node)) if isinstance(node, list) else node


def _spelled(value: Any) -> Any:
    """Scalars as YAML 1.1 spells them, in which `1e-05` would be text."""
    if isinstance(value, Mapping):
        return {key: _spelled(item) for key, item in value.items() if item not in (None, {})}
    if isinstance(value, list):
        return list(map(_spelled, value))
    text = yaml.safe_dump(value, allow_unicode=True, width=2**20).splitlines()[0]
    return SingleQuotedScalarString(value) if isinstance(value, str) and text != value else text


def _with_original_lines(dumped: str, original: str) -> str:
    """Restore the spacing that ruamel.yaml evens out, and put new keys above the comments that follow."""
    old, new = original.splitlines(), list(filter(_is_content, dumped.splitlines()))
    numbers = [number for number, line in enumerate(old) if _is_content(line)]
    before, after = (["".join(line.split()) for line in lines] for lines in ([old[n] for n in numbers], new))
    lines = [[line] for line in old]
    shifts = {0: 0}  # How much further the original indents each level, which may vary within a file.
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        replaced, added = numbers[start:end], new[new_start:new_end]
        for number, line in zip(replaced, added, strict=False):
            shifts[_indent(line)] = _indent(old[number]) - _indent(line)
            if kind != "equal":
                lines[number] = [" " * _indent(old[number]) + line.lstrip()]
        for number in replaced[len(added) :]:
            lines[number] = []
        for line in added[len(replaced) :]:
            shift = shifts[max(level for level in shifts if level <= _indent(line))]
            lines[numbers[max(end - 1, 0)]].append(" " * (_indent(line) + shift) + line.lstrip())
    return "\n".join(line for group in lines for line in group) + "\n" * original.endswith("\n")


def _is_content(line: str) -> bool:
    return not re.fullmatch(r"(---|\.\.\.)?\s*(#.*)?", line)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))
