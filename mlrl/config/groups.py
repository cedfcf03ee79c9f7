"""Composes config files and groups with Hydra. The user's files take precedence over the shipped ones."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.types import Quote, QuotedString
from omegaconf import OmegaConf

from mlrl.config.files import NOT_GROUPS, config_name, config_names, find_config, read_config
from mlrl.config.hydra_internals import isolated_hydra
from mlrl.config.registries import REGISTRIES, registered_options
from mlrl.core.errors import InputError, suggest
from mlrl.utils.files import shipped

_ROOT = "mlrl_root"
"""The name given to the shipped config.yaml, so that a user's config.yaml does not hide it."""

Choices = Mapping[str, Sequence[str] | str | None]
"""The option or options chosen in each group. None removes the group."""


@dataclass(frozen=True)
class Groups:
    user_dirs: Sequence[Path] = ()
    loaded: dict[Path, dict[str, Any]] = field(default_factory=dict, compare=False)
    """The contents of each file read so far, used to name the file in an error."""

    def __post_init__(self) -> None:
        for folder in self.user_dirs:
            if not folder.is_dir():
                raise InputError(f"--config-dir: {folder} is not a folder.")

    @property
    def folders(self) -> list[Path]:
        return [*(folder.resolve() for folder in self.user_dirs), shipped("conf")]

    def options(self, group: str) -> list[str]:
        """The options of a group, or an empty list if there is no such group."""
        if group in NOT_GROUPS:
            return []
        return sorted(self._files(group) | registered_options(group).keys())

    def _files(self, group: str) -> set[str]:
        return set(_shipped_names(group)).union(*(config_names(folder / group) for folder in self.user_dirs))

    def find(self, name: str) -> Path | None:
        return next(filter(None, (find_config(folder, name) for folder in self.folders)), None)

    def defaults(self, choices: Choices | None = None) -> dict[str, Any]:
        """The shipped root config, composed with these choices."""
        listed = _root_groups()
        overrides = [
            self._override(group, choice, group in listed) for group, choice in (choices or {}).items()
        ]
        if not any(
            (each / group).is_dir() for each in self.user_dirs for group in (*listed, *(choices or ()))
        ):
            return deepcopy(_compose_shipped(tuple(overrides)))
        return self._compose(_ROOT, overrides)

    def file(self, name: str, choices: Choices) -> tuple[dict[str, Any], set[str]]:
        """Compose a user's primary config. Also return the `choices` that its defaults list covers."""
        if not self.find(name):
            name = config_name(name)
            hint = (
                suggest(name, self.options(".")) if self.user_dirs else "Give its folder with --config-dir."
            )
            raise InputError(f"--config-name: there is no {name}.yaml in {self.folders[0]}. {hint}")
        if not choices:
            return self._compose(name, []), set()
        with self._hydra(name):
            own = hydra.compose(name, self._search_path(), return_hydra_config=True).hydra.runtime.choices
        taken = {group for group in choices if group in own}
        return self._compose(name, [self._override(group, choices[group], True) for group in taken]), taken

    def _override(self, group: str, choice: Sequence[str] | str | None, listed: bool) -> str:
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

    def _compose(self, name: str, overrides: Sequence[str]) -> dict[str, Any]:
        with self._hydra(name):
            data: Any = OmegaConf.to_container(hydra.compose(name, [*overrides, *self._search_path()]))
        return data

    def _search_path(self) -> list[str]:
        return [f"hydra.searchpath=[{','.join(_quoted(f'file://{each}') for each in self.folders[1:])}]"]

    @contextmanager
    def _hydra(self, name: str) -> Iterator[None]:
        def culprit() -> str:
            own = [path for path in self.loaded if path.is_relative_to(self.folders[0])]
            return str(self.find(name) or ", ".join(map(str, own)) or self.folders[0])

        with isolated_hydra(lambda path, data: self.loaded.update({path: data})) as store:
            store.store(_ROOT, _root())
            for group in REGISTRIES:
                sections = registered_options(group)
                for option in sections.keys() - self._files(group):
                    store.store(option, sections[option], group)
            with (
                _as_input_errors(culprit),
                hydra.initialize_config_dir(str(self.folders[0]), version_base="1.3"),
            ):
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
def _compose_shipped(overrides: tuple[str, ...]) -> dict[str, Any]:
    """Cached, because Hydra takes a tenth of a second and a sweep composes once per trial."""
    return Groups()._compose(_ROOT, overrides)


@contextmanager
def _as_input_errors(culprit: Callable[[], str]) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Defaults list is missing `_self_`")
            yield
    except InputError:
        raise
    except RecursionError:
        raise InputError(f"{culprit()} includes itself.") from None
    except Exception as error:  # A malformed defaults list also raises AssertionError and TypeError.
        reason = next(iter(str(error).strip().splitlines()), "its defaults list cannot be read")
        raise InputError(f"{culprit()}: {reason}") from None


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()
