"""The files of a config folder, read for Hydra as every other config is: within limits, however saved."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from mlrl.core.errors import InputError
from mlrl.utils import yaml_loading

ENDINGS = (".yaml", ".yml", ".yaml.txt", ".yml.txt", ".txt")
"""In order of preference. Notepad adds `.txt` unasked."""


def config_name(file: str) -> str:
    return next((file[: -len(ending)] for ending in ENDINGS if file.lower().endswith(ending)), file)


def find_config(folder: Path, name: str) -> Path | None:
    """`name` may have any of the endings, in capitals too, or none."""
    stem = config_name(name)
    endings = [name[len(stem) :], *ENDINGS, *map(str.upper, ENDINGS)]
    return next((path for each in endings if each and (path := folder / (stem + each)).is_file()), None)


def config_names(folder: Path) -> set[str]:
    """A `.txt` counts only after `.yaml` or `.yml`, since any folder may hold notes."""
    return {config_name(path.name) for path in folder.glob("*") if path.name.lower().endswith(ENDINGS[:-1])}


def read_config(path: Path) -> tuple[dict[str, Any], list[str]]:
    """Its data, and its lines."""
    text = yaml_loading.config_text(path)
    return yaml_loading.load(text, path, hydra=True) or {}, text.splitlines()


class Source(FileConfigSource):
    """Takes the place of Hydra's own while mlrl composes."""

    def __init__(self, provider: str, path: str, heard: Callable[[Path, dict[str, Any]], None]) -> None:
        """`heard` is told what each file held. It is a function, since Hydra copies its sources."""
        super().__init__(provider, path)
        self._heard = heard

    def is_config(self, config_path: str) -> bool:
        return find_config(Path(self.path), config_path) is not None

    def load_config(self, config_path: str) -> ConfigResult:
        path = find_config(Path(self.path), config_path)
        assert path is not None
        data, lines = read_config(path)
        self._heard(path, data)
        # Hydra overlooks a `# @package` that stands below another comment.
        header = [line for line in lines if line.startswith("#") and line[1:].split()[:1] == ["@package"]]
        try:
            config, header_keys = OmegaConf.create(data), self._get_header_dict("".join(header[:1]))
        except (OmegaConfBaseException, ValueError) as error:
            raise InputError(str(error).splitlines()[0], file=path) from None
        return ConfigResult(provider=self.provider, path=self.full_path(), config=config, header=header_keys)
