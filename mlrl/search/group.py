"""A run group: the folder of a multirun or sweep, which holds its runs and is their parent in MLflow."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mlrl.config.overrides import Override
from mlrl.config.settings import JobSettings
from mlrl.config.tuned import Snapshot, current_snapshot, first_release_snapshot
from mlrl.core.errors import InputError
from mlrl.core.settings import as_data, flatten, parse
from mlrl.envs.unity.settings import UnitySettings
from mlrl.job import describe_start
from mlrl.report.formatting import format_list, format_value
from mlrl.runs import provenance, replacement
from mlrl.runs.folder import CHECKPOINT, PREVIOUS, RunFolder
from mlrl.runs.records import Provenance, RunSummary
from mlrl.search import grammar
from mlrl.search.workers.messages import Job
from mlrl.tracking.uploader import Uploader
from mlrl.training import run_setup
from mlrl.training.settings import RunSettings
from mlrl.utils.files import remove, user_path, write_bytes
from mlrl.utils.redaction import redact_config, redact_text

log = logging.getLogger("mlrl")

REPORT = "report.html"
_GROUP_KEYS = ("id", "resume", "force", "workers", "scheduler")
"""The `run` keys that apply to the whole group and not to each of its runs."""
_SOURCE_KEYS = ("run.init_from", "trainer.init_path", "eval.opponents", "self_play.opponents")
"""The keys that name other runs."""

ResumeKey = Callable[[Mapping[str, Any]], Mapping[str, Any]]
"""Selects the part of a group's config that a resume must not change."""


def trial_name(number: int) -> str:
    return f"trial-{number}"


def split_group_keys(overrides: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Return the overrides for each run, and the values of the `run` keys that apply to the group."""
    rest, group_keys = [], {}
    for override in overrides:
        section, _, name = grammar.split(override)[0].partition(".")
        if section == "run" and name in _GROUP_KEYS:
            group_keys[name] = Override.parse(override).value
        else:
            rest.append(override)
    return rest, group_keys


def without_group_keys(run: Mapping[str, Any]) -> dict[str, Any]:
    """Reset a `run` section's group keys to their defaults, so that it describes one new run."""
    return {**run, **{key: getattr(RunSettings(), key) for key in _GROUP_KEYS}}


def group_settings(kind: str, base: JobSettings, group_keys: Mapping[str, Any]) -> RunSettings:
    """Return the group's `run` settings. Raise if they ask to resume a group that does not exist."""
    run = parse(RunSettings, as_data(base.run) | dict(group_keys), "run")
    if run.resume:
        folder = RunFolder(run.path)
        replacement.recover_after_kill(folder)
        if not (folder.exists() if run.id else any(each.kind() == kind for each in folder.runs())):
            problem = f"there is no {kind} in {folder.path}. Check run.id, or leave out run.resume."
            raise InputError(problem, key="run.resume")
    return run


def tuned_snapshot(kind: str, run: RunSettings) -> Snapshot | None:
    """The tuned files that a resumed group began with. With no `run.id`, those of the latest group."""
    if not run.resume:
        return None
    folder = (
        RunFolder(run.path) if run.id else next(each for each in _latest_first(run) if each.kind() == kind)
    )
    return folder.info().tuned or first_release_snapshot()


@dataclass
class RunGroup:
    """A multirun or sweep in progress."""

    run: RunSettings
    uploader: Uploader
    summary: dict[str, Any]
    """Written to summary.json when the group ends, also after an error."""
    provenance: Provenance
    """Its `overrides` are those that all the runs share."""
    interrupted: bool = False
    """Whether Ctrl-C has asked it to stop."""

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.run.path)

    def child(self, name: str) -> RunFolder:
        return RunFolder(self.run.path / name)

    def make_job(
        self, name: str, config: Mapping[str, Any], parameters: Mapping[str, Any], behavior: str | None = None
    ) -> Job:
        """`parameters` are the values that set this run apart from the others."""
        env = self._with_chosen_copies(config["env"])
        run = without_group_keys(config["run"]) | {"id": f"{self.run.id}/{name}", "root": self.run.root}
        if env.get("path") and env.get("port") and (self.run.workers > 1 or self.run.scheduler):
            env = env | {"port": None}  # Unity players that run in parallel each need a free port.
        varied = provenance.redact_words(grammar.to_overrides(parameters), config)
        overrides = grammar.drop_overridden([*self.provenance.overrides, *varied])
        start = self.provenance.replace(overrides=overrides, varied=varied)
        return Job(name, {**config, "env": env, "run": run}, start.as_dict(), behavior)

    def _with_chosen_copies(self, env: dict[str, Any]) -> dict[str, Any]:
        """Replace `num_envs=auto` with one number for all runs of a build, so that they are comparable."""
        if env.get("num_envs") != "auto":
            return env
        game, info = parse(UnitySettings, env, "env"), self.folder.info()
        if game.path is None or game.max_copies == 1 or self.run.scheduler:
            return env | {"num_envs": 1}
        if (count := info.num_envs.get(game.path)) is None:
            count = game.measure_copies(self.run.workers, lambda: self.interrupted)
            if not self.interrupted:
                self.folder.write_info(info, num_envs=info.num_envs | {game.path: count})
        return env | {"num_envs": count}


@contextmanager
def open_group(
    kind: str,
    run: RunSettings,
    base: JobSettings,
    config: Mapping[str, Any],
    resume_key: ResumeKey,
    overrides: Sequence[str],
) -> Iterator[RunGroup]:
    """Create or resume the group's folder, lock it, and save `config` in it.

    `kind` is multirun or sweep, and `overrides` are those that all its runs share.
    """
    if not run.resume:
        run = run_setup.with_run_id(replace(base, run=run), prefix=f"{kind}-").run
        run_setup.require_available(run)
        _require_sources_outside(kind, run, base)
    elif run.id is None:
        run = replace(run, id=latest_match(kind, run, config, resume_key))
    folder = RunFolder(run.path)
    with folder.lock(), ExitStack() as on_exit:
        if not run.resume:
            on_exit.callback(replacement.recover, folder)
            _create(kind, folder)
        elif not folder.config_path.exists():
            if folder.contents() != [folder.info_path]:
                raise InputError(f"{folder.path} cannot resume without its config.yaml. Use run.force=true.")
        elif changed := _changes(kind, folder, config, resume_key):
            raise InputError(
                f"{format_list(changed, 3, '; ')}. New runs could not be compared with those in "
                f"{folder.path}. Undo the change, or choose another run.id.",
                key="run.resume",
            )
        if run.resume and not any(map(run_setup.has_results, folder.runs())):
            folder.write_info(folder.info(), num_envs={})  # It was measured on a build that may not have run.
        previous_records, previous_checkpoints = _read_records(folder), _trained_checkpoints(folder)
        folder.write_config({**config, "run": as_data(replace(run, resume=False, force=False))})
        start = describe_start(base, overrides)
        provenance.record(folder, start, with_diff=base.tracking.save_diff)
        remove(folder.summary_path)
        with Uploader(base.tracking, user_path(run.root)) as uploader:
            group = RunGroup(
                run, uploader, {"status": "failed", "stop_reason": None, "mlflow_run_id": None}, start
            )
            uploader.follow(folder.path)
            for path in folder.path.glob("*/summary.json"):  # Upload what was missed before a resume.
                if (summary := RunFolder(path.parent).summary()) and not summary.mlflow_run_id:
                    uploader.finish(path.parent, folder.path)
            try:
                yield group
            except KeyboardInterrupt:
                group.summary.update(status="interrupted", stop_reason="interrupted")
                raise
            except Exception as error:
                group.summary.update(status="failed", stop_reason=redact_text(str(error), config))
                raise
            finally:
                finished = group.summary["status"] == "finished"
                if previous_records and not finished and _trained_checkpoints(folder) == previous_checkpoints:
                    # A resume that stopped before it trained anything keeps the earlier results.
                    for path, content in previous_records.items():
                        write_bytes(path, content)
                else:
                    folder.write_summary(RunSummary(**group.summary))
        if finished and folder.being_replaced():
            replacement.commit(folder)


def _require_sources_outside(kind: str, run: RunSettings, base: JobSettings) -> None:
    """A forced group moves its old runs aside, so the new ones cannot start from them or play them."""
    folder = run.path.resolve()
    for key, value in flatten(as_data(base)).items():
        if value and key.endswith(_SOURCE_KEYS):
            for name in [value] if isinstance(value, str) else value:
                paths = (user_path(name).resolve(), user_path(run.root, name).resolve())
                if any(path.exists() and path.is_relative_to(folder) for path in paths):
                    problem = f"{name} is in the {kind} that this one would replace. Choose another run.id."
                    raise InputError(problem, key=key)


def _create(kind: str, folder: RunFolder) -> None:
    if run_setup.has_results(folder):
        replacement.set_aside(folder)
        log.info(f"Moved the contents of {folder.path} to {PREVIOUS}. They are restored if no run trains.")
    replacement.delete_run_files(folder)
    folder.write_info(kind=kind, tuned=current_snapshot())


def _read_records(folder: RunFolder) -> dict[Path, bytes]:
    """Read the files that a resume overwrites. The result is empty for a group with no summary."""
    paths = (folder.config_path, folder.summary_path, folder.info_path)
    return {path: path.read_bytes() for path in paths if folder.summary_path.exists() and path.exists()}


def _trained_checkpoints(folder: RunFolder) -> set[Path]:
    """The checkpoints of all the group's runs, except those at step 0."""
    return {path for path in folder.path.glob(f"*/checkpoints/{CHECKPOINT}") if int(path.stem[-12:])}


def _latest_first(run: RunSettings) -> list[RunFolder]:
    return sorted(RunFolder(run.path).runs(), key=lambda each: -each.info_path.stat().st_mtime)


def latest_match(kind: str, run: RunSettings, config: Mapping[str, Any], resume_key: ResumeKey) -> str:
    """The id of the latest group that could resume with this config."""
    for folder in _latest_first(run):
        with suppress(InputError):
            if not _changes(kind, folder, config, resume_key):
                return folder.path.name
    raise InputError(f"no {kind} in {run.path} has these settings. Name one with run.id.", key="run.resume")


def _changes(kind: str, folder: RunFolder, config: Mapping[str, Any], resume_key: ResumeKey) -> list[str]:
    if (found := folder.info().kind) != kind:
        raise InputError(f"{folder.path} holds a {found or 'single run'}, not a {kind}", key="run.resume")
    return _describe_changes(resume_key(folder.config()), resume_key(config))


def _describe_changes(saved: Mapping[str, Any], current: Mapping[str, Any]) -> list[str]:
    # Secrets are ignored, because a renewed token changes no result.
    saved, current = redact_config(flatten(saved)), redact_config(flatten(current))
    return [
        f"{key} was {format_value(saved.get(key, 'absent'))} "
        f"and is now {format_value(current.get(key, 'absent'))}"
        for key in {**saved, **current}
        if saved.get(key) != current.get(key)
    ]
