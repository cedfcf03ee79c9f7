"""All that changes while a run trains, and the way from it to a checkpoint and back."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any

import torch

from mlrl.algorithms.common.replay import ReplaySettings
from mlrl.core.errors import InputError, setting_name, suggest
from mlrl.core.events import Score
from mlrl.core.seeding import derive_seed
from mlrl.core.settings import as_data
from mlrl.core.specs import BehaviorSpec
from mlrl.experience.store import Experience
from mlrl.export.writer import dry_run_export
from mlrl.networks.policy import Policy
from mlrl.runs.folder import RunFolder
from mlrl.sequences.evaluator import HeldOutEvaluator
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.checkpoints.migrations import migrate
from mlrl.training.checkpoints.replay import ReplayFiles
from mlrl.training.checkpoints.warm_start import WarmStart
from mlrl.training.clock import Clock
from mlrl.training.curriculum import Curriculum
from mlrl.training.evaluation.evaluator import Evaluator
from mlrl.training.hardware import choose_threads, explain_device
from mlrl.training.rollout.collector import ActorAssignment, StepResult
from mlrl.training.rollout.sources import Source, open_source
from mlrl.training.self_play import League
from mlrl.training.settings import TrainingSettings, training_settings
from mlrl.utils.files import same_file_name


class Session:
    """Making one starts no game and writes no file, so a resume that is refused changes nothing."""

    source: Source
    """From `start` on."""

    def __init__(
        self,
        settings: TrainingSettings,
        logs: Path,
        each_evaluation_frame: Callable[[], None],
        checkpoint: dict[str, Any] | None = None,
    ) -> None:
        self.settings = settings
        self.trainers: dict[str, BehaviorTrainer] = {}
        self.curriculum = Curriculum(settings.curriculum)
        self.league = League(settings, self.trainers)
        self.judge = (HeldOutEvaluator if settings.trainer.sequential else Evaluator)(
            settings, self.trainers, self.league, logs, each_evaluation_frame
        )
        self.replay_files = ReplayFiles(RunFolder(settings.run.path).checkpoints / "replay")
        self.clock = Clock()
        self._logs = logs
        self._met: set[str] = set()
        self._source_state: dict[str, Any] | None = None
        self._initial = WarmStart(settings, restored=bool(checkpoint))
        if checkpoint:
            self._restore(checkpoint)
        elif "lessons" not in settings.run.reset:
            self.curriculum.move_to(self._initial.lessons)

    @property
    def steps(self) -> dict[str, int]:
        return {name: trainer.step for name, trainer in self.trainers.items()}

    @property
    def buffers(self) -> dict[str, Experience]:
        """The replay buffers that are to be saved."""
        return {
            name: trainer.algorithm.experience
            for name, trainer in self.trainers.items()
            if isinstance(own := trainer.settings.trainer, ReplaySettings) and own.save_replay_buffer
        }

    def start(self) -> None:
        """Start the game, in the state that it was saved in if there is one."""
        done = sum(self.steps.values())
        seed = derive_seed(self.settings.seed, "resume", done) if done else self.settings.seed
        self.source = open_source(self.settings, self._cast, seed, self._logs)
        try:
            for name in self.trainers.keys() & self.source.specs.keys():
                self._meet(name)
            self.source.set_parameters(self.curriculum.parameters, reset=self._source_state is None)
            if self._source_state is not None:
                self.source.load_state_dict(self._source_state)
        except BaseException:
            self.source.close()
            raise

    def advance(self) -> StepResult:
        self.league.arrange()
        harvest = self.source.advance()
        self.league.count(harvest)
        return harvest

    def meet_known(self) -> None:
        """Meet the behaviors that the game already names, unless their settings need its first frame."""
        for name in self.source.specs:
            counts_agents = self.settings.behavior(name).trainer.steps_per_agent
            if name not in self._met and not (counts_agents or self.settings.run.checkpoint_per_agent):
                self._meet(name)

    def close(self) -> None:
        try:
            self.source.close()
        finally:
            self.judge.close()

    def final_scores(self, policies: Mapping[str, Policy]) -> dict[str, Score]:
        """Where training episodes are the score and none has ended, those under way stand in, as cut."""
        scores = self.judge.score_afresh(policies)
        for name in () if self.judge.plays else policies.keys() - scores.keys():
            if running := self.source.running_scores(name):
                scores[name] = Score(fmean(running), pstdev(running), len(running), cut=len(running))
        return scores

    def time_split(self) -> dict[str, float]:
        return dict(Counter(self.source.seconds()) + self.clock.parts)

    def _cast(self, behavior: str, team: int) -> ActorAssignment:
        if behavior not in self._met:
            self._meet(behavior)
        return self.league.role(behavior, team)

    def _meet(self, name: str) -> None:
        spec, settings = self.source.specs[name], self.settings
        trainer = self.trainers.get(name)
        if trainer is None:
            if refusal := settings.run.refused_behaviors.get(name):
                raise InputError(refusal)
            if settings.run.unlisted_behaviors == "error" and name not in settings.behaviors:
                hint = suggest(name, settings.behaviors)
                raise InputError(f"the game has the behavior '{name}', and the config does not. {hint}")
            _require_own_files(name, self.trainers, settings)
            package = self.source.facts().get("unity_package", "")
            trainer = BehaviorTrainer(name, spec, settings, self.source.agents(name), package)
            self._initial.give(trainer)
        elif not trainer.spec.fits(spec):
            raise InputError(
                f"{name} cannot resume: it was trained with {trainer.spec}, and now has {spec}. "
                f"Start a new run with {setting_name('run.init_from')} to keep the weights that still fit."
            )
        self.judge.require_opponents_fit(name, self.source.specs)
        self.league.specs.update(self.source.specs)
        dry_run_export(name, trainer.algorithm.policy, self.source.facts().get("unity_package"))
        self.trainers[name] = trainer
        self._met.add(name)
        explain_device(settings, name, spec)
        torch.set_num_threads(
            choose_threads(settings, {key: each.spec for key, each in self.trainers.items()})
        )

    def state_dict(self, *, with_source: bool = True) -> dict[str, Any]:
        for trainer in self.trainers.values():
            trainer.require_finite()
        return {
            "config": as_data(self.settings),
            "trainees": {name: trainer.state_dict() for name, trainer in self.trainers.items()},
            "curriculum": self.curriculum.state_dict(),
            "league": self.league.state_dict(),
            "judge": self.judge.state_dict(),
            "source": self.source.state_dict() if with_source else None,
            "seconds": self.clock.seconds,
            "time_split": self.time_split(),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        migrate(state)
        settings, before = self.settings, training_settings(state["config"])
        if before.env == settings.env and before.self_playing == settings.self_playing:
            self._source_state = state["source"]
        for name, saved in state["trainees"].items():
            _require_resumable(name, before, settings)
            trainer = BehaviorTrainer(
                name,
                BehaviorSpec.from_data(saved["spec"]),
                settings,
                saved["agents"],
                saved.get("package", ""),
            )
            if "replay" in settings.run.reset:
                saved = {key: value for key, value in saved.items() if key != "experience"}
            trainer.load_state_dict(saved)
            if name in state.get("replay", ()) and "replay" not in settings.run.reset:
                self.replay_files.load(name, state["replay"][name], trainer.algorithm.experience)
            if self._source_state is None:
                trainer.algorithm.experience.cut()
            self.trainers[name] = trainer
        self.league.load_state_dict(state["league"])
        if "lessons" not in settings.run.reset:
            self.curriculum.load_state_dict(state["curriculum"])
        self.judge.load_state_dict(state["judge"], keep_best="best" not in settings.run.reset)
        self.clock = Clock(state["seconds"], state["time_split"])


def _require_own_files(behavior: str, others: Iterable[str], settings: TrainingSettings) -> None:
    best = "-best" if settings.run.ship == "last" else ""
    for other in others:
        pairs = (behavior, other), (behavior + best, other), (behavior, other + best)
        if any(same_file_name(*pair) for pair in pairs):
            raise InputError(
                f"the behaviors '{other}' and '{behavior}' would be saved in the same file. Rename one."
            )


def _require_resumable(behavior: str, before: TrainingSettings, now: TrainingSettings) -> None:
    names = now.env.behavior_names
    if names is not None and behavior not in names:
        raise InputError(f"the run trained '{behavior}', and env={now.env.label} has no such behavior.")
    old, new = before.behavior(behavior).trainer.name, now.behavior(behavior).trainer.name
    if old != new:
        raise InputError(
            f"{behavior} was trained with {old}, and cannot resume with {new}. "
            f"Start a new run with {setting_name('run.init_from')} to keep the weights that still fit."
        )
