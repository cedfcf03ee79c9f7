"""The user's own settings, to which a multirun or sweep applies each run's values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from mlrl.config.compose import Request, announce_tuned, compose_with_sources
from mlrl.config.settings import JobSettings
from mlrl.config.tuned import Snapshot, TunedFiles, first_release_snapshot
from mlrl.core.settings import parse
from mlrl.mlagents.config import Config
from mlrl.mlagents.learn.auto import AutoConfig
from mlrl.mlagents.learn.flags import asks_for_recipe
from mlrl.mlagents.learn.launch import with_local_paths
from mlrl.mlagents.translation import to_mlrl
from mlrl.search import grammar

_SINGLE_RUN_KEYS = ("id", "root", "resume", "force")
"""The `run` keys of an ML-Agents config that do not carry over to a sweep."""


class BaseConfig:
    """The fixed overrides, on top of mlrl's defaults, an ML-Agents config or a `saved` one."""

    def __init__(
        self, request: Request, mlagents_config: Config | None = None, saved: dict[str, Any] | None = None
    ) -> None:
        self._request, self.mlagents_config, self._saved = request, mlagents_config, saved
        self._announced: set[str] = set()
        self._base = None
        if mlagents_config:
            began_clipping = request.tuned_snapshot == first_release_snapshot()
            self._base = with_local_paths(to_mlrl(mlagents_config, clip_value=began_clipping))
            for key in _SINGLE_RUN_KEYS:
                self._base["run"].pop(key, None)
            if asks_for_recipe(request.overrides):
                files = TunedFiles(snapshot=request.tuned_snapshot)
                self._base = AutoConfig(parse(JobSettings, self._base), files).data()

    @property
    def overrides(self) -> Sequence[str]:
        return self._request.overrides

    def with_tuned(self, snapshot: Snapshot | None) -> "BaseConfig":
        """The same settings over the tuned files that a resumed group began with, if there are any."""
        if snapshot is None:
            return self
        return BaseConfig(replace(self._request, tuned_snapshot=snapshot), self.mlagents_config, self._saved)

    def compose(self, parameters: Mapping[str, Any], *, quiet: bool = True) -> JobSettings:
        """Return the settings with `parameters` applied. Unless `quiet`, log each tuned file once."""
        overrides = [*self._request.overrides, *grammar.to_overrides(parameters)]
        request = replace(self._request, overrides=overrides)
        settings, sources = compose_with_sources(request, self._base or self._saved)
        if not quiet:
            announce_tuned([name for name in sources.tuned if name not in self._announced])
            self._announced.update(sources.tuned)
        return settings
