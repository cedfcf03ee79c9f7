"""Redacts passwords and tokens in URIs and in a game's arguments."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

HIDDEN = "***"
_LOGIN = re.compile(r"(?<=://)(?!/)\S*@")
_SECRET_OPTION = re.compile(
    r"(?<=[?&;])[\w.-]{0,64}(pass|pwd|token|secret|key|sig|credential|auth|odbc_connect)[\w.-]{0,64}=[^&\s]*&?",
    re.IGNORECASE,
)
_SECRET_NAME = re.compile(
    r"(passw(or)?d|passphrase|secret|credential|authorization)|"
    r"(token|pwd|cookie|(api|access|private|license)key|(^|_)(pass|pw|auth|bearer|jwt|key))(_?\d+)?$"
)
_NAMES_AN_ENTRY = re.compile(r"(obs|observation|action|reward|info|state|image|mask|goal)_key$")
_VALUE = re.compile(r""""[^"]*"|'[^']*'|(?:Bearer |Basic )?[^\s,\]}"']+""")
_NAMED_VALUES = [
    re.compile(r"(?<![\w.-])([\w.-]{1,64})="),
    re.compile(r"""(?<![\w.-])-([\w.-]{1,64})(?:["']?, ?["']?| +)"""),
    re.compile(r"""(?:[{,] ?["']?|^)([\w.-]{1,64})["']?: ?"""),
]
"""The text before a value in `--token=x`, `-password x` and `{token: x}`. The group is the name."""
_FOR_THE_GAME = {"args", "kwargs", "wrappers", "env_args"}
"""Names mark a value as secret only below these keys. Elsewhere, a lesson could be called `key`."""
_SHORTEST = 4
"""Shorter secrets would match unrelated text."""


def redact(text: str) -> str:
    """Remove logins from URIs, and hide the values of options that look like passwords or tokens."""
    return _without_values(_without_logins(text), _NAMED_VALUES[:2])


def without_secrets(uri: str) -> str:
    """Redact a single URI, whose password may contain spaces."""
    return _without_logins(uri.replace(" ", "\1")).replace("\1", " ")


def redact_config(config: Any) -> Any:
    """A copy of a config that is safe to share. The config can be nested or have dotted keys."""
    return _redacted(config, for_game=False)


def redact_text(text: str, config: Any) -> str:
    """Like `redact`, but also hide every occurrence of the secrets in `config`."""
    for secret in sorted(set(_secrets(config, redact_config(config))), key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, HIDDEN)
    return redact(text)


def restore_secrets(saved: Any, config: Any) -> Any:
    """Fill the secrets from `config` into the redacted config `saved`, where the values otherwise match."""
    return _restored(saved, redact_config(config), config)


def _without_logins(text: str) -> str:
    return _LOGIN.sub("", re.sub(r"[?&]\0+(?!\S)|\0", "", _SECRET_OPTION.sub("\0", text)))


def _is_secret(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name.rpartition(".")[2]).lower()
    return bool(_SECRET_NAME.search(words)) and not _NAMES_AN_ENTRY.search(words)


def _values(text: str, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    names = (name for name in pattern.finditer(text) if _is_secret(name[1]))
    return [value for name in names if (value := _VALUE.match(text, name.end()))]


def _without_values(text: str, patterns: list[re.Pattern[str]]) -> str:
    for pattern in patterns:
        for match in reversed(_values(text, pattern)):
            text = text[: match.start()] + HIDDEN + text[match.end() :]
    return text


def _redacted(data: Any, *, for_game: bool, secret: bool = False) -> Any:
    if isinstance(data, Mapping):
        entries = {}
        for key, value in data.items():
            inside = for_game or not _FOR_THE_GAME.isdisjoint(str(key).split("."))
            entries[key] = _redacted(
                value, for_game=inside, secret=secret or (inside and _is_secret(str(key)))
            )
        return entries
    if isinstance(data, list | tuple):
        return type(data)(
            _redacted(item, for_game=for_game, secret=secret or (for_game and _asks_for_secret(before)))
            for before, item in zip((None, *data), data, strict=False)
        )
    if secret and data is not None and not isinstance(data, bool):
        return HIDDEN
    if not isinstance(data, str):
        return data
    if not for_game:
        return _without_logins(data)
    # One argument's value is all the rest of it, spaces and commas too.
    if (argument := re.match(r"[-+/]*([\w.-]+)[=: ]", data)) and _is_secret(argument[1]):
        return argument[0] + HIDDEN
    return _without_values(_without_logins(data), _NAMED_VALUES)


def _asks_for_secret(word: Any) -> bool:
    return isinstance(word, str) and bool(re.fullmatch(r"[-+/][\w.-]+", word)) and _is_secret(word)


def _secrets(data: Any, shown: Any) -> Iterator[str]:
    if isinstance(data, Mapping):
        for key, value in data.items():
            yield from _secrets(value, shown[key])
    elif isinstance(data, list | tuple):
        for item, shown_item in zip(data, shown, strict=True):
            yield from _secrets(item, shown_item)
    elif isinstance(shown, str) and data != shown:
        text = str(data)
        if shown.endswith(HIDDEN):
            yield text.removeprefix(shown.removesuffix(HIDDEN))
        yield from re.findall(r"://[^/:]*:(\S+)@", text)
        yield from (match[0].strip("\"'") for each in _NAMED_VALUES for match in _values(text, each))


def _restored(saved: Any, shown: Any, config: Any) -> Any:
    if isinstance(saved, Mapping) and isinstance(config, Mapping):
        return {
            key: _restored(value, shown[key], config[key]) if key in config else value
            for key, value in saved.items()
        }
    if isinstance(saved, list) and isinstance(config, list) and len(saved) == len(config):
        return [_restored(*items) for items in zip(saved, shown, config, strict=True)]
    return config if saved == shown else saved
