"""The folder of a multirun or sweep: claiming it, resuming it, and mirroring it into MLflow."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mlrl.config.overrides import Override
from mlrl.config.settings import JobSettings
from mlrl.core.errors import InputError
from mlrl.core.settings import as_data, flatten, parse
from mlrl.report.formatting import format_list, format_value
from mlrl.runs import replacement
from mlrl.runs.folder import CHECKPOINT, PREVIOUS, RunFolder
from mlrl.runs.records import RunSummary
from mlrl.search import grammar
from mlrl.search.workers.messages import Job
from mlrl.tracking.uploader import Uploader
from mlrl.training import run_setup
from mlrl.training.settings import RunSettings
from mlrl.utils.files import remove, user_path, write_bytes
from mlrl.utils.redaction import redact_config, redact_text

log = logging.getLogger("mlrl")
REPORT = "report.html"
_OWN_KEYS = ("id", "resume", "force", "workers", "scheduler")

Identity = Callable[[Mapping[str, Any]], Mapping[str, Any]]
"""Picks from a folder's config all that must be the same on a resume."""


def trial_name(number: int) -> str:
    return f"trial-{number}"


def take_run_keys(overrides: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Set apart the `run` keys that speak of the whole multirun or sweep, and not of each run."""
    rest, taken = [], {}
    for word in overrides:
        group, _, name = grammar.split(word)[0].partition(".")
        if group == "run" and name in _OWN_KEYS:
            taken[name] = Override.parse(word).value
        else:
            rest.append(word)
    return rest, taken


def whole_run(base: JobSettings, taken: Mapping[str, Any]) -> RunSettings:
    return parse(RunSettings, as_data(base.run) | dict(taken), "run")


@dataclass
class Parent:
    """A multirun or sweep in progress."""

    run: RunSettings
    uploader: Uploader
    summary: dict[str, Any] = field(default_factory=dict)
    """Becomes summary.json, whatever happens."""

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.run.path)

    def status(self, name: str) -> str | None:
        """How a run of an earlier sitting ended, if it did."""
        return RunFolder(self.run.path / name).status()

    def job(self, name: str, config: Mapping[str, Any], behavior: str | None = None) -> Job:
        """A run inside this folder."""
        env = config["env"]
        run = alone(config["run"]) | {"id": f"{self.run.id}/{name}", "root": self.run.root}
        if env.get("path") and env.get("port") and (self.run.workers > 1 or self.run.scheduler):
            env = env | {"port": None}  # Players side by side take any free ports.
        return Job(name, {**config, "env": env, "run": run}, behavior)


def alone(run: Mapping[str, Any]) -> dict[str, Any]:
    """A `run` section for one fresh run."""
    return {**run, **{key: getattr(RunSettings(), key) for key in _OWN_KEYS}}


def require_resumable(kind: str, run: RunSettings) -> None:
    """Called early, so that a missing game cannot hide that there is nothing to resume."""
    if not run.resume:
        return
    folder = RunFolder(run.path)
    replacement.recover_after_kill(folder)
    if not (folder.exists() if run.id else any(each.kind() == kind for each in folder.runs())):
        raise InputError(
            f"run.resume: there is no {kind} in {folder.path}. Check run.id, or drop run.resume."
        )


@contextmanager
def open_parent(
    kind: str, run: RunSettings, base: JobSettings, config: Mapping[str, Any], identity: Identity
) -> Iterator[Parent]:
    """Own the folder, and keep `config` in it."""

    def changes(folder: RunFolder) -> list[str]:
        return _changes(flatten(identity(_saved_config(kind, folder))), flatten(identity(config)))

    if not run.resume:
        run = run_setup.with_run_id(replace(base, run=run), prefix=f"{kind}-").run
        run_setup.require_available(run)
    elif run.id is None:
        run = replace(run, id=_latest(kind, run, changes))
    folder = RunFolder(run.path)
    with folder.lock(), ExitStack() as leaving:
        if not run.resume:
            leaving.callback(replacement.recover, folder)
            if run_setup.has_results(folder):
                replacement.set_aside(folder)
                log.info(
                    f"What {folder.path} held waits in {PREVIOUS}, and comes back unless a run saves a model."
                )
            replacement.delete_run_files(folder)
            folder.write_info(kind=kind)
        elif not folder.config_path.exists():
            if folder.contents() != [folder.info_path]:
                raise InputError(f"{folder.path} cannot resume without its config.yaml. Use run.force=true.")
        elif changed := changes(folder):
            raise InputError(
                f"run.resume: {format_list(changed, 3, '; ')}. New runs could not be compared with those in "
                f"{folder.path}. Undo the change, or choose another run.id."
            )
        records = (folder.config_path, folder.summary_path, folder.info_path)
        found = {
            path: path.read_bytes() for path in records if folder.summary_path.exists() and path.exists()
        }
        saved = _checkpoints(folder)
        folder.write_config({**config, "run": as_data(replace(run, resume=False, force=False))})
        remove(folder.summary_path)
        with Uploader(base.tracking, user_path(run.root)) as uploader:
            parent = Parent(run, uploader, {"status": "failed", "stop_reason": None, "mlflow_run_id": None})
            uploader.follow(folder.path)
            for path in folder.path.glob("*/summary.json"):  # What an earlier sitting could not upload.
                if (summary := RunFolder(path.parent).summary()) and not summary.mlflow_run_id:
                    uploader.finish(path.parent, folder.path)
            try:
                yield parent
            except KeyboardInterrupt:
                parent.summary.update(status="interrupted", stop_reason="interrupted")
                raise
            except Exception as error:
                parent.summary.update(status="failed", stop_reason=redact_text(str(error), config))
                raise
            finally:
                if found and parent.summary["status"] != "finished" and _checkpoints(folder) == saved:
                    for path, content in found.items():  # A resume that trained nothing.
                        write_bytes(path, content)
                else:
                    folder.write_summary(RunSummary(**parent.summary))
        if parent.summary["status"] == "finished" and folder.being_replaced():
            replacement.commit(folder)


def _checkpoints(folder: RunFolder) -> set[Path]:
    return {path for path in folder.path.glob(f"*/checkpoints/{CHECKPOINT}") if int(path.stem[-12:])}


def _latest(kind: str, run: RunSettings, changes: Callable[[RunFolder], list[str]]) -> str:
    for folder in sorted(RunFolder(run.path).runs(), key=lambda each: -each.info_path.stat().st_mtime):
        with suppress(InputError):
            if not changes(folder):
                return folder.path.name
    raise InputError(f"run.resume: no {kind} in {run.path} has these settings. Name one with run.id.")


def _saved_config(kind: str, folder: RunFolder) -> dict[str, Any]:
    if (found := folder.info().kind) != kind:
        raise InputError(f"run.resume: {folder.path} holds a {found or 'single run'}, not a {kind}")
    return folder.config()


def _changes(saved: Mapping[str, Any], current: Mapping[str, Any]) -> list[str]:
    saved, current = redact_config(saved), redact_config(current)  # A renewed token changes no result.
    return [
        f"{key} was {format_value(saved.get(key, 'absent'))} "
        f"and is now {format_value(current.get(key, 'absent'))}"
        for key in {**saved, **current}
        if saved.get(key) != current.get(key)
    ]
