"""Hydra's part: config files and groups, a user's own before ours, as plain data."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import OmegaConf

from mlrl.config.isolation import own_hydra
from mlrl.config.registries import REGISTRIES, stand_ins
from mlrl.config.source import Source, config_name, config_names, find_config, read_config
from mlrl.core.errors import InputError, suggest
from mlrl.utils.files import shipped

TUNED = "tuned"
_ROOT = "mlrl_root"
"""Our config.yaml under a name that a user's config.yaml, such as a run's, does not hide."""

Choices = Mapping[str, Sequence[str] | str | None]
"""By group, the file or files to use."""


@dataclass(frozen=True)
class Groups:
    user: Path | None = None
    loaded: dict[Path, dict[str, Any]] = field(default_factory=dict, compare=False)
    """What each file that was read held."""

    def __post_init__(self) -> None:
        if self.user and not self.user.is_dir():
            raise InputError(f"--config-dir: {self.user} is not a folder.")

    @property
    def folders(self) -> list[Path]:
        return [*([self.user.resolve()] if self.user else []), shipped("conf")]

    def options(self, group: str) -> list[str]:
        """Empty if there is no such group."""
        if group == TUNED:
            return []
        return sorted(self._files(group) | stand_ins(group).keys())

    def _files(self, group: str) -> set[str]:
        return (config_names(self.user / group) if self.user else set()) | _shipped_names(group)

    def find(self, name: str) -> Path | None:
        return next(filter(None, (find_config(folder, name) for folder in self.folders)), None)

    def defaults(self, choices: Choices | None = None) -> dict[str, Any]:
        """Our root config, with these groups chosen."""
        ours = _root_groups()
        words = [self._word(group, choice, group in ours) for group, choice in (choices or {}).items()]
        if self.user is None or not any((self.user / group).is_dir() for group in (*ours, *(choices or ()))):
            return deepcopy(_compose_shipped(tuple(words)))
        return self._compose(_ROOT, words)

    def file(self, name: str, choices: Choices) -> tuple[dict[str, Any], set[str]]:
        """A user's primary config, and which of `choices` its own defaults list took."""
        if not self.find(name):
            name = config_name(name)
            hint = suggest(name, self.options(".")) if self.user else "Give its folder with --config-dir."
            raise InputError(f"--config-name: there is no {name}.yaml in {self.folders[0]}. {hint}")
        if not choices:
            return self._compose(name, []), set()
        with self._hydra(name):
            own = hydra.compose(name, self._search_path(), return_hydra_config=True).hydra.runtime.choices
        taken = {group for group in choices if group in own}
        return self._compose(name, [self._word(group, choices[group], True) for group in taken]), taken

    def tuned(self, trainer: str, game: str) -> tuple[str, dict[str, Any]] | None:
        """The name and content of the tuned settings for this pair. `gym/Id` falls back on `gym`."""
        for name in (f"{TUNED}/{trainer}/{each}" for each in (game, game.partition("/")[0])):
            if path := self.find(name):
                self.loaded[path] = read_config(path)[0]
                return f"{name}{path.suffix}", dict(self.loaded[path])
        return None

    def _word(self, group: str, choice: Sequence[str] | str | None, listed: bool) -> str:
        if choice is None:
            return f"~{group}"
        names, options = [choice] if isinstance(choice, str) else choice, self.options(group)
        if group in REGISTRIES:
            names = [name if name in options else REGISTRIES[group].proper_name(name) for name in names]
        for name in names:
            if name not in options:
                hint = suggest(name, options, every=True)
                raise InputError(f"{group}={name}: there is no such {group.replace('_', ' ')}. {hint}")
        text = ",".join(map(_quoted, names))
        return f"{'' if listed else '+'}{group}={text if isinstance(choice, str) else f'[{text}]'}"

    def _compose(self, name: str, words: Sequence[str]) -> dict[str, Any]:
        with self._hydra(name):
            return _plain(hydra.compose(name, [*words, *self._search_path()]))

    def _search_path(self) -> list[str]:
        return [f"hydra.searchpath=[{','.join(_quoted(f'file://{each}') for each in self.folders[1:])}]"]

    @contextmanager
    def _hydra(self, name: str) -> Iterator[None]:
        def place() -> str:
            own = [path for path in self.loaded if path.is_relative_to(self.folders[0])]
            return str(self.find(name) or ", ".join(map(str, own)) or self.folders[0])

        with own_hydra(partial(Source, heard=lambda path, data: self.loaded.update({path: data}))) as store:
            store.store(_ROOT, _root())
            for group in REGISTRIES:
                sections = stand_ins(group)
                for option in sections.keys() - self._files(group):
                    store.store(option, sections[option], group)
            with _reading(place), hydra.initialize_config_dir(str(self.folders[0]), version_base="1.3"):
                yield


@cache
def _root() -> dict[str, Any]:
    return read_config(shipped("conf") / "config.yaml")[0]


@cache
def _shipped_names(group: str) -> frozenset[str]:
    return frozenset(config_names(shipped("conf") / group))


def _root_groups() -> set[str]:
    return {group for entry in _root()["defaults"] if isinstance(entry, dict) for group in entry}


@cache
def _compose_shipped(words: tuple[str, ...]) -> dict[str, Any]:
    """Hydra takes a tenth of a second, which a sweep would pay for every trial."""
    return Groups()._compose(_ROOT, words)


@contextmanager
def _reading(place: Callable[[], str]) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Defaults list is missing `_self_`")
            yield
    except InputError:
        raise
    except RecursionError:
        raise InputError(f"{place()} includes itself.") from None
    except Exception as error:  # Hydra meets a malformed defaults list with assertions and type errors too.
        reason = next(iter(str(error).strip().splitlines()), "its defaults list cannot be read")
        raise InputError(f"{place()}: {reason}") from None


def _plain(config: Any) -> dict[str, Any]:
    data: Any = OmegaConf.to_container(config)
    return data


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()
