"""Translates the `hydra` keys that Hydra users type into mlrl's own, and refuses the others by name."""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from mlrl.core import limits
from mlrl.core.errors import InputError, suggest
from mlrl.utils.files import user_path
from mlrl.utils.processes import cores
from mlrl.utils.redaction import redact

log = logging.getLogger("mlrl")

RUN_DIR, SWEEP_DIR, MODE = "hydra.run.dir", "hydra.sweep.dir", "hydra.mode"
SWEEPER, _SWEEPER_GROUP, _LAUNCHER = "hydra.sweeper", "hydra/sweeper", "hydra/launcher"
_PARAMS = f"{SWEEPER}.params."
_JOBS, _SWEEPER_JOBS = "hydra.launcher.n_jobs", f"{SWEEPER}.n_jobs"
_CHOICES = {MODE: ("run", "multirun"), _LAUNCHER: ("basic", "joblib"), _SWEEPER_GROUP: ("basic", "optuna")}
_SWEEPER_SECTIONS = ("params", "search_space", "sampler")
_SWEEPER_VALUES = ("direction", "n_trials", "n_jobs", "storage", "study_name", "max_failure_rate", "_target_")
_SWEEPER_KEY = re.compile(
    rf"hydra[./]sweeper[./]((?:{'|'.join(_SWEEPER_SECTIONS)})(?:\..+)?|{'|'.join(_SWEEPER_VALUES)})"
)
"""The keys of the Optuna sweeper plugin. Hydra's basic sweeper has only `params`."""
_ALREADY_SO = {
    "hydra.job.chdir": "false",
    "hydra.output_subdir": "null",
    "hydra.sweep.subdir": "${hydra.job.num}",
    "hydra.sweeper.custom_search_space": "null",
}
"""Values that ask for what mlrl does anyway."""
_EQUIVALENTS = {
    "mode": "choose RUN or MULTIRUN, or add -m.",
    "sweeper.custom": "a config cannot run code. `mlrl sweep` takes a file with a conditional space.",
    "sweeper": "search with -m hydra/sweeper=optuna, or with `mlrl sweep` and keys such as sweep.trials.",
    "launcher": "use run.workers=N for several processes, or run.scheduler for a Dask cluster.",
    "sweep": "the runs of a multirun are saved as trial-0, trial-1 and so on, in run.root/run.id.",
    "run": "a run is saved in run.root/run.id.",
    "job.chdir": "mlrl never changes the working directory. A run is saved in run.root/run.id.",
    "job.name": "use run.id to name a run, and tracking.experiment to name its experiment.",
    "job.env": "set environment variables in your shell, or env.args for a Unity build.",
    "output_subdir": "a run's settings are always saved as config.yaml in run.root/run.id.",
    "searchpath": "use --config-dir FOLDER, or put your configs in ./conf.",
    "callbacks": "use the listener group to receive a run's events.",
    "help": "use --help.",
    "job_logging": "mlrl logs to the console. From Python, configure the logger named 'mlrl'.",
    "hydra_logging": "mlrl logs to the console. From Python, configure the logger named 'mlrl'.",
    "verbose": "use --info to see where the settings come from.",
}
_OTHERWISE = "mlrl runs its own jobs, with the keys under `run`. `mlrl --cfg job --package run` lists them."


def is_hydra_key(word: str) -> bool:
    return bool(re.match(r"[+~]*hydra([./=]|$)", word))


def typed_key(word: str) -> tuple[str, str]:
    """The key and the text of a `hydra` override. The text stays as it is, since it may be a path."""
    key, equals, text = word.lstrip("+").partition("=")
    if not equals or key.startswith("~"):
        raise InputError(_equivalent(key.lstrip("~")), key=redact(word))
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return key, text[1:-1] if quoted else text


@dataclass(frozen=True)
class HydraKeys:
    texts: Mapping[str, str] = field(default_factory=dict)
    """The value of each key, with group choices under keys such as `hydra/launcher`."""

    def __post_init__(self) -> None:
        for key, text in self.texts.items():
            if key in _CHOICES:
                known = text.lower() in _CHOICES[key]
            else:
                known = key in (RUN_DIR, SWEEP_DIR, _JOBS) or bool(_SWEEPER_KEY.fullmatch(key))
            if not known and _ALREADY_SO.get(key) != text.lower():
                raise InputError(self._why_unknown(key), key=key, value=text)
            if key in (_JOBS, _SWEEPER_JOBS) and not re.fullmatch(r"-?[1-9]\d{0,5}", text):
                problem = "should be a number of processes, or -1 for one per core"
                raise InputError(problem, key=key, value=text)

    def _why_unknown(self, key: str) -> str:
        if self.optuna and key.startswith(f"{SWEEPER}.") and key not in _ALREADY_SO:
            return f"unknown key. {suggest(key.split('.')[2], _SWEEPER_SECTIONS + _SWEEPER_VALUES)}"
        return _equivalent(key)

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        return cls({key: _text(value) for key, value in values.items()})

    @property
    def multirun(self) -> bool:
        return self.texts.get(MODE, "").lower() == "multirun"

    @property
    def optuna(self) -> bool:
        return self.texts.get(_SWEEPER_GROUP, "").lower() == "optuna"

    @property
    def sweeper(self) -> dict[str, str]:
        """The keys below `hydra.sweeper`, without that prefix. A setting that is null is left out."""
        return {
            match[1]: text
            for key, text in self.texts.items()
            if (match := _SWEEPER_KEY.fullmatch(key)) and (text != "null" or key.startswith(_PARAMS))
        }

    def varied(self) -> list[str]:
        """The overrides under `params`, for the basic sweeper. A sweep reads those of the Optuna sweeper."""
        params = {key: text for key, text in self.texts.items() if key.startswith(_PARAMS)}
        return [] if self.optuna else [f"{key.removeprefix(_PARAMS)}={text}" for key, text in params.items()]

    def run_keys(self, resolve: Callable[[str, str], Any], *, several: bool) -> dict[str, Any]:
        """The `run` keys for one run, or for `several`. `resolve(key, text)` fills in interpolations."""
        keys: dict[str, Any] = {}
        if (key := SWEEP_DIR if several else RUN_DIR) in self.texts:
            root = str(resolve("run.root", "${oc.select:run.root,outputs}"))
            keys |= _place(key, str(resolve(key, self.texts[key])), root)
        jobs = [int(self.texts[key]) for key in (_JOBS, _SWEEPER_JOBS) if key in self.texts]
        if several and (jobs or self.texts.get(_LAUNCHER, "").lower() == "joblib"):
            keys["run.workers"] = min(map(_workers, jobs or [-1]))
        return keys

    def check_use(self, *, several: bool) -> None:
        """Refuse the Optuna sweeper's keys without that sweeper, and warn about keys that have no effect."""
        for key in [] if self.optuna else self.texts:
            if _SWEEPER_KEY.fullmatch(key) and not f"{key}.".startswith(_PARAMS):
                raise InputError(_equivalent(key), key=key)
        for key in sorted(_ALREADY_SO.keys() & self.texts.keys()):
            log.warning(f"{key} has no effect: {_equivalent(key)}")
        used, other = (SWEEP_DIR, RUN_DIR) if several else (RUN_DIR, SWEEP_DIR)
        if other in self.texts and used not in self.texts:
            log.warning(f"{other} has no effect on {'several runs' if several else 'one run'}. Set {used}.")
        if not several:
            for key in self.texts:
                if key in (_LAUNCHER, _JOBS) or (key.startswith(_PARAMS) and not self.optuna):
                    log.warning(f"{key} has no effect on one run. Add -m for a multirun.")
            if self.optuna:
                log.warning(f"{_SWEEPER_GROUP} has no effect on one run. Add -m for a sweep.")


def _workers(jobs: int) -> int:
    """As in joblib, -1 is every core and -2 is all but one."""
    return jobs if jobs > 0 else min(max(cores() + 1 + jobs, 1), limits.WORKERS)


def _equivalent(key: str) -> str:
    rest = key[len("hydra.") :].replace("/", ".")
    return next((text for start, text in _EQUIVALENTS.items() if rest.startswith(start)), _OTHERWISE)


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_text, value))}]"
    return "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _place(key: str, folder: str, root: str) -> dict[str, str]:
    """A folder under `run.root` keeps that root, so that its run shares the others' MLflow store."""
    path, parent = user_path(folder), user_path(root)
    if path.name in ("", "..") or folder == "null":
        raise InputError("should name a new folder for the run", key=key, value=folder)
    if ".." not in path.parts and path != parent and path.is_relative_to(parent):
        return {"run.id": path.relative_to(parent).as_posix()}
    return {"run.root": str(path.parent), "run.id": path.name}
