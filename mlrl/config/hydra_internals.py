"""Every use of Hydra's private API, which is why the dependency is pinned below 1.4.

Hydra keeps its state in singletons, which a program that embeds mlrl may be using for its own configs. The
public `Singleton.get_state` restores copies, so the program's reference to its `ConfigStore` would go stale.
Hydra also has no public way to replace its file reader.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from threading import RLock
from typing import Any

from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra.conf import HydraConf
from hydra.core.config_store import ConfigNode, ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.core.utils import JobRuntime
from hydra.plugins.config_source import ConfigResult
from hydra.version import VersionBase
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from mlrl.config.files import find_config, read_config
from mlrl.core.errors import InputError
from mlrl.utils.merging import merge

OnRead = Callable[[Path, dict[str, Any]], None]

_SET_BY_INITIALIZE: tuple[type, ...] = (GlobalHydra, JobRuntime, VersionBase)
_EMPTY_CONFIG = "_dummy_empty_config_.yaml"
_LOCK = RLock()
RENAMED_HYDRA = "hydra_"
"""The key under which a composed config has what its files say about Hydra."""


@contextmanager
def isolated_hydra(on_read: OnRead) -> Iterator[ConfigStore]:
    """Provide an uninitialized Hydra with an empty config store, and restore the previous state afterwards.

    `on_read` receives the path and the contents of each config file that Hydra loads.
    """
    with _LOCK:
        Plugins.instance()  # Plugins store their configs on discovery, which must happen outside this scope.
        instances, store = Singleton._instances, ConfigStore.instance()
        saved_instances = {kind: instances.pop(kind) for kind in _SET_BY_INITIALIZE if kind in instances}
        saved_repo = store.repo
        store.repo = {key: node for key, node in saved_repo.items() if key == _EMPTY_CONFIG}
        store.repo["hydra"] = {"config.yaml": _hydra_node()}
        sources: dict[str, Any] = SourcesRegistry.instance().types
        saved_source, sources["file"] = sources["file"], partial(_FileSource, on_read=on_read)
        try:
            yield store
        finally:
            sources["file"] = saved_source
            store.repo = saved_repo
            for kind in _SET_BY_INITIALIZE:
                instances.pop(kind, None)
            instances.update(saved_instances)


@cache
def _hydra_node() -> ConfigNode:
    """Without Hydra's launcher, sweeper, help and logging, which would take over half of each composition."""
    return ConfigNode("config.yaml", OmegaConf.structured(HydraConf(defaults=[])), "hydra", None, "hydra")


class _FileSource(FileConfigSource):
    """Reads files with mlrl's YAML loader, which limits their size and accepts any usual encoding."""

    def __init__(self, provider: str, path: str, on_read: OnRead) -> None:
        super().__init__(provider, path)
        self._on_read = on_read  # A function, because Hydra deep-copies its sources.

    def is_config(self, config_path: str) -> bool:
        return find_config(Path(self.path), config_path) is not None

    def load_config(self, config_path: str) -> ConfigResult:
        path = find_config(Path(self.path), config_path)
        assert path is not None
        data, lines = read_config(path)
        self._on_read(path, data)
        # Hydra itself misses a `# @package` line that follows another comment.
        package = [line for line in lines if line.startswith("#") and line[1:].split()[:1] == ["@package"]]
        try:
            header = self._get_header_dict("".join(package[:1]))
            data, header["package"] = _with_hydra_renamed(data, header["package"], config_path)
            config = OmegaConf.create(data)
        except (OmegaConfBaseException, ValueError) as error:
            raise InputError(str(error).splitlines()[0], file=path) from None
        return ConfigResult(provider=self.provider, path=self.full_path(), config=config, header=header)


def _with_hydra_renamed(
    data: dict[str, Any], package: str | None, config_path: str
) -> tuple[dict[str, Any], str | None]:
    """Return a file's data and package, with its `hydra` keys and choices turned into ordinary data.

    Hydra would otherwise remove them from the result, and import the packages in `hydra.searchpath`.
    """
    renamed = {RENAMED_HYDRA if key == "hydra" else key: value for key, value in data.items()}
    own_package = (package or ".".join(config_path.split("/")[:-1])).removeprefix("_global_.")
    if inside := own_package.partition(".")[0] == "hydra":
        package = RENAMED_HYDRA + own_package.removeprefix("hydra")
    if isinstance(data.get("defaults"), list):
        renamed["defaults"], choices = [], {}
        for entry in data["defaults"]:
            group = str(next(iter(entry), "")) if isinstance(entry, dict) else ""
            if match := re.fullmatch(rf"(?:\w+ +)*(?:/?hydra/{'|' * inside})([\w/]+)", group):
                choices[f"/{match[1]}"] = entry[group]
            else:
                renamed["defaults"].append(entry)
        if choices:
            renamed = renamed | choices if inside else merge({RENAMED_HYDRA: choices}, renamed)
    return renamed, package
