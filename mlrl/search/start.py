"""The user's own settings, as the point that searched values are laid over."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from mlrl.config.compose import Request, compose
from mlrl.config.settings import JobSettings
from mlrl.search import grammar

Start = Callable[[Mapping[str, Any]], JobSettings]
"""The settings with these keys changed. Raises `InputError` if they cannot be."""


def composing(request: Request) -> Start:
    def settings(parameters: Mapping[str, Any]) -> JobSettings:
        overrides = [*request.overrides, *grammar.overrides(parameters)]
        return compose(replace(request, overrides=overrides), quiet=bool(parameters))

    return settings
