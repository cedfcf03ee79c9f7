"""Everything that changes while a run trains, and how it is saved in a checkpoint and restored."""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from mlrl.algorithms.settings import ReplaySettings
from mlrl.core.errors import InputError, setting_name, suggest
from mlrl.core.seeding import derive_seed
from mlrl.core.settings import as_data
from mlrl.core.specs import BehaviorSpec
from mlrl.experience.store import Experience
from mlrl.export.writer import dry_run_export
from mlrl.runs.folder import RunFolder
from mlrl.training.behavior import BehaviorTrainer
from mlrl.training.checkpoints.io import migrate
from mlrl.training.checkpoints.replay import ReplayFiles
from mlrl.training.checkpoints.warm_start import WarmStart
from mlrl.training.curriculum import Curriculum
from mlrl.training.diagnosis.monitor import GameMonitor
from mlrl.training.evaluation.evaluator import Evaluator, GameEvaluator, TrainingEpisodeEvaluator
from mlrl.training.evaluation.selection import ModelSelector
from mlrl.training.evaluation.untrained import scores_the_first_game
from mlrl.training.hardware import choose_threads
from mlrl.training.metrics import TrainingTimer
from mlrl.training.overview import overview
from mlrl.training.rollout.collector import ActorAssignment, Collector, StepResult
from mlrl.training.rollout.sources import DatasetSource, GameSource, Source
from mlrl.training.self_play import League
from mlrl.training.settings import TrainingSettings, training_settings
from mlrl.utils.files import same_file_name

log = logging.getLogger("mlrl")


class DataProvider(ABC):
    """Trainer settings that bring their own source of steps and their own evaluator, and use no game."""

    @abstractmethod
    def build_source(self, settings: TrainingSettings) -> Source: ...

    @abstractmethod
    def build_evaluator(
        self, settings: TrainingSettings, trainers: Mapping[str, BehaviorTrainer]
    ) -> Evaluator: ...


class TrainingState:
    """Creating one starts no game and writes no file, so a resume that is refused changes nothing."""

    source: Source
    """Set by `start`."""

    def __init__(
        self,
        settings: TrainingSettings,
        logs: Path,
        checkpoint: dict[str, Any] | None = None,
        on_evaluation_frame: Callable[[], None] = lambda: None,
    ) -> None:
        self.settings = settings
        self.trainers: dict[str, BehaviorTrainer] = {}
        self.curriculum = Curriculum(settings.curriculum)
        self.league = League(settings, self.trainers)
        self.game_monitor = GameMonitor(settings, self.trainers)
        self.evaluator = self._build_evaluator(logs, on_evaluation_frame)
        self.selector = ModelSelector(self.evaluator)
        self.replay_files = ReplayFiles(RunFolder(settings.run.path).checkpoints / "replay")
        self.timer = TrainingTimer()
        self.frames = 0
        """How many frames have brought training steps since the run was started or resumed."""
        self._logs = logs
        self._checked: set[str] = set()
        """The behaviors whose trainers are known to fit the running game."""
        self._described: set[str] = set()
        self._source_state: dict[str, Any] | None = None
        self._saved_copies: int | None = None
        self._warm_start = WarmStart(settings, restored=bool(checkpoint))
        if checkpoint:
            self._restore(checkpoint)
        elif "lessons" not in settings.run.reset:
            self.curriculum.move_to(self._warm_start.lessons)

    @property
    def steps(self) -> dict[str, int]:
        return {name: trainer.step for name, trainer in self.trainers.items()}

    @property
    def chosen_copies(self) -> int | None:
        """What `env.num_envs=auto` has settled on, now or before a resume."""
        return self._saved_copies or self.source.chosen_copies()

    @property
    def is_choosing_copies(self) -> bool:
        env = self.settings.env
        return env.max_copies > env.initial_copies and not self.settings.offline and not self.chosen_copies

    @property
    def replay_buffers(self) -> dict[str, Experience]:
        """Those that are to be saved."""
        return {
            name: trainer.experience
            for name, trainer in self.trainers.items()
            if isinstance(own := trainer.settings.trainer, ReplaySettings)
            and own.save_replay_buffer
            and trainer.experience is not None
        }

    def start(self) -> None:
        """Start the game, in its saved state if there is one."""
        self.source = self._build_source()
        try:
            for name in self.trainers.keys() & self.source.specs.keys():
                self.trainer(name)
            self.source.set_parameters(self.curriculum.parameters, reset=self._source_state is None)
            if self._source_state is not None:
                self.source.load_state_dict(self._source_state)
        except BaseException:
            self.source.close()
            raise

    def collect(self) -> StepResult:
        self.league.before_step()
        result = self.source.step()
        self.league.after_step(result)
        for behavior in result.dataset_steps:  # Any of them may be refused, so add all before one learns.
            self.trainer(behavior)
        self.frames += bool(result.dataset_steps) or any(t.learning and t.decisions for t in result.teams)
        if len(self._described) < len(self.trainers):
            self._describe_new_behaviors(result)
        return result

    def _describe_new_behaviors(self, result: StepResult) -> None:
        """Only a behavior's first frame tells how many agents it has."""
        playing = {team.behavior for team in result.teams}
        for name in sorted((playing | result.dataset_steps.keys()) - self._described):
            agents = self.source.agents(name) if name in playing else None
            log.info(overview(self.trainers[name], self.settings, agents))
            self._described.add(name)

    def trainer(self, behavior: str) -> BehaviorTrainer:
        """The trainer of one of the source's behaviors, which is created when it is first needed."""
        if behavior not in self._checked:
            self._add_behavior(behavior)
        return self.trainers[behavior]

    def add_known_behaviors(self) -> None:
        """Add those that the game already names, unless their settings need its first frame."""
        settings = self.settings
        for name in self.source.specs:
            if not (settings.behavior(name).trainer.steps_per_agent or settings.run.checkpoint_per_agent):
                self.trainer(name)

    def close(self) -> None:
        try:
            self.source.close()
        finally:
            self.evaluator.close()

    def time_split(self) -> dict[str, float]:
        return dict(Counter(self.source.seconds()) + self.timer.parts)

    def _build_source(self) -> Source:
        settings, steps = self.settings, sum(self.steps.values())
        if isinstance(settings.trainer, DataProvider):
            return settings.trainer.build_source(settings)
        if settings.offline:
            return DatasetSource.of_demonstrations(settings)
        seed = derive_seed(settings.seed, "resume", steps) if steps else settings.seed
        env = replace(settings.env, num_envs=self._saved_copies) if self._saved_copies else settings.env
        return GameSource(Collector(env.build(seed, self._logs), self._assign))

    def _build_evaluator(self, logs: Path, on_frame: Callable[[], None]) -> Evaluator:
        settings, trainers = self.settings, self.trainers
        if isinstance(settings.trainer, DataProvider):
            return settings.trainer.build_evaluator(settings, trainers)
        if settings.env.for_evaluation(1) is None:
            return TrainingEpisodeEvaluator(settings, trainers, lambda name: self.source.running_scores(name))
        return GameEvaluator(
            settings, trainers, logs, lambda: len(self.league.teams) > 1, lambda: self.chosen_copies, on_frame
        )

    def _assign(self, behavior: str, team: int) -> ActorAssignment:
        return self.league.assignment(self.trainer(behavior), team)

    def _add_behavior(self, name: str) -> None:
        spec, settings = self.source.specs[name], self.settings
        package, trainer = self.source.facts().get("unity_package"), self.trainers.get(name)
        if trainer is None:
            if refusal := settings.run.refused_behaviors.get(name):
                raise InputError(refusal)
            if settings.run.unlisted_behaviors == "error" and name not in settings.behaviors:
                hint = suggest(name, settings.behaviors)
                raise InputError(f"the game has the behavior '{name}', and the config does not. {hint}")
            _require_own_files(name, self.trainers, settings)
            trainer = BehaviorTrainer(name, spec, settings, self.source.agents(name), package or "")
            self._warm_start.apply(trainer)
        elif not trainer.spec.fits(spec):
            raise InputError(
                f"{name} cannot resume: it was trained with {trainer.spec}, and now has {spec}. "
                f"Start a new run with {setting_name('run.init_from')} to keep the weights that still fit."
            )
        self.evaluator.check_behavior(name, self.source.specs)
        self.league.specs.update(self.source.specs)
        dry_run_export(name, trainer.algorithm.policy, package, needed=settings.env.needs_model)
        self.trainers[name] = trainer
        self._checked.add(name)
        torch.set_num_threads(choose_threads(settings, {key: t.spec for key, t in self.trainers.items()}))

    def state_dict(self, *, with_source: bool = True) -> dict[str, Any]:
        """The keys are those of checkpoint format 1."""
        for trainer in self.trainers.values():
            trainer.require_finite()
        return {
            "config": as_data(self.settings),
            "trainees": {name: trainer.state_dict() for name, trainer in self.trainers.items()},
            "curriculum": self.curriculum.state_dict(),
            "league": self.league.state_dict(),
            "game_monitor": self.game_monitor.state_dict(),
            "judge": self.selector.state_dict(),
            "source": self.source.state_dict() if with_source else None,
            "num_envs": self.chosen_copies,
            "seconds": self.timer.seconds,
            "time_split": self.time_split(),
        }

    def _restore(self, state: dict[str, Any]) -> None:
        migrate(state)
        settings, before, reset = self.settings, training_settings(state["config"]), self.settings.run.reset
        if before.env == settings.env and before.self_playing == settings.self_playing:
            self._source_state = state["source"]
        if settings.env.max_copies > settings.env.initial_copies:
            self._saved_copies = state.get("num_envs")
        # A game that cannot be restored may have been rebuilt with other rewards.
        same_game = self._source_state is not None and before.curriculum == settings.curriculum
        for name, saved in state["trainees"].items():
            _require_resumable(name, before, settings)
            spec = BehaviorSpec.from_data(saved["spec"])
            trainer = self.trainers[name] = BehaviorTrainer(
                name, spec, settings, saved["agents"], saved["package"]
            )
            trainer.load_state_dict(saved, with_experience="replay" not in reset)
            if not (same_game and scores_the_first_game(settings)):
                trainer.untrained.discard()
            if trainer.experience is not None:
                if name in state["replay"] and "replay" not in reset:
                    self.replay_files.load(name, state["replay"][name], trainer.experience)
                if self._source_state is None:
                    trainer.experience.cut()
        self.league.load_state_dict(state["league"])
        self.game_monitor.load_state_dict(state["game_monitor"])
        if "lessons" not in reset:
            self.curriculum.load_state_dict(state["curriculum"])
        self.selector.load_state_dict(state["judge"], keep_best="best" not in reset)
        self.timer = TrainingTimer(state["seconds"], state["time_split"])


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
