"""Translates the settings of Hydra's Optuna sweeper plugin into those of a sweep."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from hydra.core.override_parser.types import RangeSweep
from hydra.errors import HydraException

from mlrl.config.compose import Request, for_several_runs, hydra_keys
from mlrl.config.hydra_keys import SWEEPER
from mlrl.config.overrides import parse_value
from mlrl.core.errors import InputError, suggest
from mlrl.core.settings import BadKey, Count, Number, Positive, parse, settings
from mlrl.search import grammar
from mlrl.search.sweep.objectives import Objective

log = logging.getLogger("mlrl")

_SAMPLERS = ("tpe", "random", "grid", "cmaes", "gp")
_CLOSEST_SAMPLERS = {"motpe": "tpe", "nsgaii": "tpe", "nsgaiii": "tpe", "qmc": "random"}
_WHY_NO_EFFECT = {
    "study_name": "name a sweep with run.id or hydra.sweep.dir.",
    "max_failure_rate": "a trial that fails is replaced.",
    "sampler.seed": "the sampler follows `seed`.",
}


@settings
class _Distribution:
    """The `{type, low, high}` form of the plugin's `search_space`."""

    type: Literal["int", "float", "categorical"]
    low: Number | None = None
    high: Number | None = None
    step: Positive | None = None
    log: bool = False
    choices: list[Any] | None = None

    def __post_init__(self) -> None:
        for key in ["choices"] if self.type == "categorical" else ["low", "high"]:
            if getattr(self, key) in (None, []):
                raise BadKey(key, f"a value is required with the type {self.type}")

    def as_text(self) -> str:
        """The same values in a sweep's syntax."""
        if self.type == "categorical" or self.low is None or self.high is None:
            return f"choice({', '.join(map(grammar.format_value, self.choices or ()))})"
        number = int if self.type == "int" else float
        bounds = f"{number(self.low)}, {number(self.high)}"
        if self.step and not self.log:
            return _inclusive_range(number(self.low), number(self.high), number(self.step))
        interval = f"int(interval({bounds}))" if self.type == "int" else f"interval({bounds})"
        return f"tag(log, {interval})" if self.log else interval


@settings
class _Budget:
    n_trials: Count


@dataclass(frozen=True)
class OptunaSweeper:
    chosen: bool
    texts: Mapping[str, str]
    """The values below `hydra.sweeper`."""

    @classmethod
    def read(cls, request: Request) -> Self:
        keys = hydra_keys(request)
        return cls(keys.optuna, keys.sweeper if keys.optuna else {})

    def added_to(self, typed: Sequence[str]) -> list[str]:
        """The `typed` overrides, after those for the `sweep` keys and the space that they leave open."""
        if not self.chosen:
            return list(typed)
        sampler = self._sampler()
        texts = {"sweep.sampler": sampler} if sampler else {}
        if trials := self.texts.get("n_trials"):
            budget = parse(_Budget, {"n_trials": grammar.parse_single("n_trials", trials)}, SWEEPER)
            texts["sweep.trials"] = str(budget.n_trials)
        if storage := self.texts.get("storage"):
            texts["sweep.storage"] = grammar.format_value(storage)
        if sampler != "grid":
            parts = (word.partition("=") for word in typed)
            typed = [key + equals + _with_range_end(key, text) for key, equals, text in parts]
        texts |= dict(self._space(grid=sampler == "grid"))
        taken = {grammar.split(word)[0].lstrip("~").removeprefix("sweep.space.") for word in typed}
        return [*(f"{key}={text}" for key, text in texts.items() if key.lstrip("+") not in taken), *typed]

    def check(self, objectives: Sequence[Objective]) -> None:
        """Require `direction` to agree with the objectives, and warn about keys that have no effect."""
        for name in self.texts:
            if name in _WHY_NO_EFFECT or (name.startswith("sampler.") and name != "sampler._target_"):
                reason = _WHY_NO_EFFECT.get(name, "mlrl sets the sampler's options itself.")
                log.warning(f"{SWEEPER}.{name} has no effect: {reason}")
        if (text := self.texts.get("direction")) is None:
            return
        key, directions = (
            f"{SWEEPER}.direction",
            [word.strip() for word in text.strip("[]").lower().split(",")],
        )
        if not set(directions) <= {"maximize", "minimize"}:
            raise InputError("should be maximize or minimize", key=key, value=text)
        if directions != ["maximize" if each.maximize else "minimize" for each in objectives]:
            goals = [f"{'max' if each.maximize else 'min'}imizes '{each.title}'" for each in objectives]
            raise InputError(
                f"the sweep {' and '.join(goals)}. Change the direction, or add an objective that fits it, "
                "such as sweep.objective=steps_to_target, min:METRIC or [score,seconds].",
                key=key,
                value=text,
            )

    def _sampler(self) -> str | None:
        key = next((key for key in ("sampler._target_", "sampler") if key in self.texts), None)
        if key is None:
            return None
        name = self.texts[key].rpartition(".")[2].lower().removesuffix("sampler")
        if name in _CLOSEST_SAMPLERS:
            log.warning(f"mlrl has no {name} sampler, so it uses {_CLOSEST_SAMPLERS[name]}.")
        elif name not in _SAMPLERS:
            raise InputError(suggest(name, _SAMPLERS), key=f"{SWEEPER}.{key}", value=self.texts[key])
        return _CLOSEST_SAMPLERS.get(name, name)

    def _space(self, *, grid: bool) -> Iterator[tuple[str, str]]:
        """Either section may have either form. `params` comes last, and so takes precedence."""
        for section in ("search_space", "params"):
            texts = _below(self.texts, section)
            old = [key.removesuffix(".type") for key in texts if key.endswith(".type")]
            for key, text in texts.items():
                if key.rpartition(".")[0] not in old:
                    yield key, text if grid else _with_range_end(key, text)
            for key in old:
                fields = {name: grammar.parse_single(key, text) for name, text in _below(texts, key).items()}
                yield key, parse(_Distribution, fields, f"{SWEEPER}.{section}.{key}").as_text()


def baseline_request(request: Request) -> Request:
    """The request of trial 0, which has every override with a single value."""
    overrides = OptunaSweeper.read(request).added_to(request.overrides)
    own = [word for word in overrides if not word.lstrip("+").startswith("sweep.")]
    request = for_several_runs(replace(request, overrides=own))
    return replace(request, overrides=grammar.split_fixed_and_varied(request.overrides, request.folders)[0])


def _below(texts: Mapping[str, str], section: str) -> dict[str, str]:
    prefix = f"{section}."
    return {key.removeprefix(prefix): text for key, text in texts.items() if key.startswith(prefix)}


def _with_range_end(key: str, text: str) -> str:
    """The plugin includes the end of a `range`, except in a grid or when it is shuffled."""
    with suppress(HydraException):
        values = parse_value(key, text.strip()).value()
        if isinstance(values, RangeSweep) and not values.shuffle and not values.tags and values.step:
            return _inclusive_range(values.start, values.stop, values.step)
    return text


def _inclusive_range(start: Any, stop: Any, step: Any) -> str:
    whole = all(isinstance(number, int) for number in (start, stop, step))
    return f"range({start}, {stop + (1 if step > 0 else -1) if whole else stop + step / 1000}, {step})"
