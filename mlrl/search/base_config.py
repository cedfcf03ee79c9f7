"""The user's own settings, as the point that searched values are laid over."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mlrl.config.compose import Request, announce_tuned, compose_tuned
from mlrl.config.settings import JobSettings
from mlrl.mlagents.config import Config
from mlrl.mlagents.learn.launch import with_local_paths
from mlrl.mlagents.translation import to_mlrl, with_settings
from mlrl.report.formatting import format_list
from mlrl.search import grammar

log = logging.getLogger("mlrl")

_OF_ONE_RUN = ("id", "root", "resume", "force")
"""What an ML-Agents config says of its own run, and not of a sweep that starts from it."""


class Start:
    """Overrides, over mlrl's defaults or over an ML-Agents config."""

    def __init__(self, request: Request, config: Config | None = None) -> None:
        self._request, self.config = request, config
        self._announced: set[str] = set()
        self._base = with_local_paths(to_mlrl(config)) if config else None
        if self._base:
            self._base["run"] = {key: own for key, own in self._base["run"].items() if key not in _OF_ONE_RUN}

    def __call__(self, parameters: Mapping[str, Any], *, quiet: bool = True) -> JobSettings:
        """The settings with these keys changed. Unless `quiet`, a tuned file is named on its first use."""
        overrides = [*self._request.overrides, *grammar.overrides(parameters)]
        settings, tuned = compose_tuned(replace(self._request, overrides=overrides), self._base)
        if tuned and not quiet and tuned not in self._announced:
            self._announced.add(tuned)
            announce_tuned(tuned)
        return settings

    def as_mlagents(self, settings: dict[str, Any], parameters: Mapping[str, Any]) -> str:
        """The ML-Agents config with the `settings` of a winner, whose searched values are `parameters`."""
        assert self.config is not None
        config, lacking = with_settings(self.config, settings)
        for key in parameters:
            group, _, name = key.partition(".")
            if group == "curriculum" and isinstance(value := settings[group].get(name), float):
                config.data["environment_parameters"] = (config.data["environment_parameters"] or {}) | {
                    name: value
                }
            elif group in ("curriculum", "env"):
                lacking.append(key)
        if lacking:
            log.warning(f"best.mlagents.yaml leaves out {format_list(lacking)}. best.yaml has every setting.")
        return config.without_run_flags().as_yaml()
