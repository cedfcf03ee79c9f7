"""Hydra's part: config files and groups, a user's own before ours, as plain data."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from mlrl.config.isolation import own_hydra
from mlrl.config.kinds import REGISTRIES, stand_ins
from mlrl.core.errors import InputError, suggest
from mlrl.core.files import shipped

TUNED = "tuned"
_ROOT = "mlrl_root"
"""Our config.yaml under a name that a user's config.yaml, such as a run's, does not hide."""

Choices = Mapping[str, Sequence[str] | str | None]
"""By group, the file or files to use."""


@dataclass(frozen=True)
class Groups:
    user: Path | None = None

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
        return {path.stem for folder in self.folders for path in (folder / group).glob("*.yaml")}

    def defaults(self, choices: Choices | None = None) -> dict[str, Any]:
        """Our root config, with these groups chosen."""
        ours = _root_groups()
        words = [self._word(group, choice, group in ours) for group, choice in (choices or {}).items()]
        if self.user is None:
            return deepcopy(_compose_shipped(tuple(words)))
        return self._compose(_ROOT, words)

    def file(self, name: str, choices: Choices) -> tuple[dict[str, Any], set[str]]:
        """A user's primary config, and which of `choices` its own defaults list took."""
        name = name.removesuffix(".yaml")
        if not any((folder / f"{name}.yaml").is_file() for folder in self.folders):
            hint = suggest(name, self.options(".")) if self.user else "Give its folder with --config-dir."
            raise InputError(f"--config-name: there is no {name}.yaml in {self.folders[0]}. {hint}")
        with self._hydra(name):
            own = hydra.compose(name, self._search_path(), return_hydra_config=True).hydra.runtime.choices
        taken = {group for group in choices if group in own}
        return self._compose(name, [self._word(group, choices[group], True) for group in taken]), taken

    def tuned(self, trainer: str, game: str) -> tuple[str, dict[str, Any]] | None:
        """The name and content of the tuned settings for this pair. `gym/Id` falls back on `gym`."""
        names = [f"{TUNED}/{trainer}/{each}.yaml" for each in (game, game.partition("/")[0])]
        for name, folder in product(names, self.folders):
            if (path := folder / name).is_file():
                with _reading(str(path)):
                    return name, _plain(OmegaConf.load(path))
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
        place = f"a config in {self.folders[0]}" if name == _ROOT else str(self.folders[0] / f"{name}.yaml")
        with own_hydra() as store:
            store.store(_ROOT, _root())
            for group in REGISTRIES:
                sections = stand_ins(group)
                for option in sections.keys() - self._files(group):
                    store.store(option, sections[option], group)
            with _reading(place), hydra.initialize_config_dir(str(self.folders[0]), version_base="1.3"):
                yield


@cache
def _root() -> dict[str, Any]:
    return _plain(OmegaConf.load(shipped("conf") / "config.yaml"))


def _root_groups() -> set[str]:
    return {group for entry in _root()["defaults"] if isinstance(entry, dict) for group in entry}


@cache
def _compose_shipped(words: tuple[str, ...]) -> dict[str, Any]:
    """Hydra takes a tenth of a second, which a sweep would pay for every trial."""
    return Groups()._compose(_ROOT, words)


@contextmanager
def _reading(place: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Defaults list is missing `_self_`")
            yield
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where = f"{mark.name}, line {mark.line + 1}" if mark else place
        tab = "YAML allows no tab here. Use spaces." if "'\\t'" in str(error.problem) else None
        raise InputError(f"{where}: {tab or error.problem}") from None
    except (UnicodeDecodeError, yaml.YAMLError):
        raise InputError(f"{place} is not UTF-8 text.") from None
    except RecursionError:
        raise InputError(f"{place} is nested too deeply, or includes itself.") from None
    except (HydraException, OmegaConfBaseException, ValueError, OSError) as error:
        raise InputError(f"{place}: {str(error).strip().splitlines()[0]}") from None


def _plain(config: Any) -> dict[str, Any]:
    data: Any = OmegaConf.to_container(config)
    if not isinstance(data, dict):
        raise ValueError("it should hold keys and values")
    return data


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()
