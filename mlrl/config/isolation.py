"""Hydra keeps its state in singletons, which a program that embeds mlrl may be using for its own configs."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock
from typing import Any

from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.singleton import Singleton
from hydra.core.utils import JobRuntime
from hydra.version import VersionBase

_SET_BY_INITIALIZE: tuple[type, ...] = (GlobalHydra, JobRuntime, VersionBase)
_HYDRAS_OWN = ("hydra", "_dummy_empty_config_.yaml")
_LOCK = RLock()


@contextmanager
def own_hydra(file_source: Any) -> Iterator[ConfigStore]:
    """A Hydra that is not initialised, and a store without the program's configs. It reads files through
    `file_source`. All is then put back.
    """
    with _LOCK:
        Plugins.instance()  # They store their configs when first found, and those must last.
        instances, store = Singleton._instances, ConfigStore.instance()
        held = {kind: instances.pop(kind) for kind in _SET_BY_INITIALIZE if kind in instances}
        stored = store.repo
        store.repo = {key: stored[key] for key in _HYDRAS_OWN if key in stored}
        sources = SourcesRegistry.instance().types
        usual, sources["file"] = sources["file"], file_source
        try:
            yield store
        finally:
            sources["file"] = usual
            store.repo = stored
            for kind in _SET_BY_INITIALIZE:
                instances.pop(kind, None)
            instances.update(held)
