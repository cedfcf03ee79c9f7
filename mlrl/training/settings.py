"""The settings of a run. Hydra configs and ML-Agents configs are both converted to these."""

import dataclasses
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import field
from pathlib import Path
from typing import Annotated, Any, Literal, cast

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from mlrl.algorithms import TRAINERS
from mlrl.algorithms.settings import CloningSettings, TrainerSettings
from mlrl.core import limits
from mlrl.core.errors import InputError, setting_name, suggest
from mlrl.core.samplers import Sampled, Sampler
from mlrl.core.settings import (
    BadKey,
    Count,
    CountOrZero,
    Fraction,
    Number,
    Positive,
    as_data,
    parse,
    settings,
)
from mlrl.envs import ENVIRONMENTS, Chosen
from mlrl.envs.base import EnvSettings
from mlrl.networks import NETWORKS
from mlrl.networks.settings import NetworkSettings
from mlrl.rewards import REWARD_SIGNALS
from mlrl.rewards.settings import RewardSignalSettings
from mlrl.training.lessons import CurriculumField
from mlrl.training.listeners import LISTENERS, ListenerSettings
from mlrl.utils.files import file_name, user_path
from mlrl.utils.merging import difference, merge


@settings
class RunSettings:
    id: str | None = None
    """The run's folder under `root`. Null makes a name from the trainer, the environment and the time."""
    root: str = "outputs"
    """The folder that holds runs and the local MLflow store."""
    resume: bool = False
    """Continue from the run's latest checkpoint."""
    force: bool = False
    """Replace the run that has this id."""
    init_from: str | None = None
    """A run or checkpoint to take the initial weights from. Weights that do not fit are listed."""
    reset: tuple[Literal["replay", "best", "lessons"], ...] = ()
    """State to drop on a resume."""
    checkpoint_interval: Count = 500_000
    """Steps of any one behavior between checkpoints."""
    checkpoint_per_agent: bool = False
    """Whether that interval is multiplied by the number of agents in the behavior's first frame."""
    checkpoint_minutes: Positive = 10.0
    """The longest time between checkpoints."""
    keep_checkpoints: CountOrZero = 5
    """How many checkpoints are kept. 0 keeps all."""
    ship: Literal["best", "last"] = "best"
    """Which policy is written as <Behavior>.onnx. With `last`, the best is <Behavior>-best.onnx."""
    unlisted_behaviors: Literal["train", "error"] = "train"
    """What to do with a behavior that is not under `behaviors`."""
    refused_behaviors: dict[str, str] = field(default_factory=dict)
    """Behaviors that end the run if the game has them, each with the message to end it with."""
    game_logs: Literal["logs", "run_logs"] = "logs"
    """The subfolder for the logs of Unity players."""
    threads: Count | None = None
    """Torch's CPU threads. Null takes one for small networks, which more threads only slow down."""
    workers: Annotated[Count, Field(le=limits.WORKERS)] = 1
    """Processes that share the runs of a multirun or sweep."""
    scheduler: str | None = None
    """A Dask scheduler, as tcp://HOST:PORT, to send those runs to."""

    def __post_init__(self) -> None:
        if self.id is not None and any(file_name(part) != part for part in self.id.split("/")):
            raise BadKey("id", f"'{self.id}' cannot name a folder. Try '{file_name(self.id)}'.")
        if self.resume and self.force:
            raise BadKey("force", f"cannot be combined with {setting_name('run.resume')}")

    @property
    def path(self) -> Path:
        return user_path(self.root, self.id or "")


@settings
class EvalSettings:
    interval: CountOrZero | None = None
    """Steps between evaluations. 0 scores only at the end. Null spends about a tenth of the run on them."""
    episodes: Count | None = None
    """Episodes in each evaluation. Null is 20, or fewer during a run whose episodes never end."""
    max_steps: Count = 10_000
    """Decisions after which an evaluation episode is cut short."""
    deterministic: bool | None = None
    """Take greedy actions. Null samples actions as Unity does, except on Gymnasium."""
    parameters: dict[str, Sampled] = field(default_factory=dict)
    """Environment parameters to score on, in place of the last lesson's."""
    env_settings: dict[str, Any] = field(default_factory=dict)
    """Keys of `env` that differ in the game to score on. Each is replaced whole, as in `{kwargs: {}}`."""
    opponents: tuple[str, ...] = ()
    """Runs, checkpoints, ONNX files or `random`. The score is then the win rate against them."""

    @property
    def episode_count(self) -> int:
        return self.episodes or 20


@settings
class SelfPlaySettings:
    save_steps: Count = 20_000
    """The learner's steps between snapshots of its policy."""
    team_change: Count | None = None
    """The learner's steps before another team learns. Null is five times `save_steps`."""
    swap_steps: Count = 2000
    """An opposing team's steps before it draws another opponent."""
    window: Count = 10
    """How many snapshots are kept."""
    play_against_latest_model_ratio: Fraction = 0.5
    """The probability that the opponent is the current policy, and not one from the pool."""
    initial_elo: Number = 1200.0
    """The Elo rating that every policy starts with."""
    opponents: tuple[str, ...] = ()
    """Runs, checkpoints, ONNX files or `random`, which stay in the pool beside the snapshots."""


@settings
class StopSettings:
    score: Number | None = None
    """Stop once an evaluation reaches this score."""
    patience: Count | None = None
    """Stop after this many evaluations in a row with no better score."""
    minutes: Positive | None = None
    """Stop after training this long, including the time before a resume."""


@settings
class BehaviorSettings:
    """How one behavior is trained."""

    trainer: Annotated[TrainerSettings, PlainValidator(TRAINERS.validate)] = field(
        default_factory=lambda: TRAINERS.validate({})
    )
    network: Annotated[NetworkSettings, PlainValidator(NETWORKS.validate)] = field(
        default_factory=NetworkSettings
    )
    reward_signal: Annotated[
        dict[str, RewardSignalSettings], Field(min_length=1), BeforeValidator(REWARD_SIGNALS.validate_several)
    ] = field(default_factory=lambda: REWARD_SIGNALS.validate_several(["extrinsic"]))
    cloning: CloningSettings | None = None
    """Demonstrations to imitate, in addition to the trainer or with `trainer=bc` alone."""
    self_play: SelfPlaySettings | None = None
    """One team learns at a time, while the others are played by earlier versions of the policy."""

    def __post_init__(self) -> None:
        length, batch_size = self.network.sequence_length, self.trainer.batch_size
        if batch_size != "auto" and length > batch_size:
            raise BadKey(
                "network.memory.sequence_length", f"{length} is above trainer.batch_size, {batch_size}"
            )


_PER_BEHAVIOR = [each.name for each in dataclasses.fields(BehaviorSettings)]


@settings
class TrainingSettings(BehaviorSettings):
    env: Chosen = field(default_factory=lambda: ENVIRONMENTS.validate({}))
    curriculum: dict[str, CurriculumField] = field(default_factory=dict)
    """By environment parameter: a number, a sampler or lessons."""
    behaviors: dict[str, BehaviorSettings] = field(default_factory=dict)
    """By name, the settings in which a behavior differs from the top level."""
    seed: Annotated[CountOrZero, Field(lt=2**31)] = 0
    """Seeds every random number generator."""
    device: Annotated[str, Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")] = "auto"
    """`auto` takes a GPU only for networks large enough to gain from it."""
    precision: Literal["float32", "float64"] = "float32"
    run: RunSettings = field(default_factory=RunSettings)
    eval: EvalSettings = field(default_factory=EvalSettings)
    stop: StopSettings = field(default_factory=StopSettings)
    listener: Annotated[dict[str, ListenerSettings], BeforeValidator(LISTENERS.validate_several)] = field(
        default_factory=dict
    )
    """By name, the listeners from your own packages that receive the run's events."""

    @model_validator(mode="before")
    @classmethod
    def _default_num_envs(cls, data: Any) -> Any:
        """A bad section is left as it is, for its own field to report."""
        with suppress(ValueError, TypeError, KeyError):
            wanted, env = TRAINERS.validate(data["trainer"]).num_envs, data.get("env", {})
            if wanted > 1 and "num_envs" not in env and ENVIRONMENTS.validate(env).for_evaluation(1):
                return {**data, "env": {**env, "num_envs": wanted}}
        return data

    @model_validator(mode="before")
    @classmethod
    def _inherit_behavior_settings(cls, data: Any) -> Any:
        if not isinstance(data, Mapping) or not isinstance(data.get("behaviors"), Mapping):
            return data
        shared: dict[str, Any] = {"reward_signal": {"extrinsic": {}}} | {
            key: data[key] for key in _PER_BEHAVIOR if key in data
        }
        return {
            **data,
            "behaviors": {name: merge(shared, own or {}) for name, own in data["behaviors"].items()},
        }

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_known("behaviors", self.behaviors, "behavior", self.env.behavior_names)
        _require_known("curriculum", self.curriculum, "parameter", self.env.parameter_names)
        _require_known("eval.parameters", self.eval.parameters, "parameter", self.env.parameter_names)
        self.scored_env  # noqa: B018, since it validates `eval.env_settings`.
        if self.eval.opponents and self.env.team_count == 1:
            raise BadKey("eval.opponents", f"env={self.env.label} has one team, so there is nobody to oppose")
        for parameter, parameter_curriculum in self.curriculum.items():
            named = [criterion.behavior for criterion in parameter_curriculum.criteria if criterion.behavior]
            _require_known(f"curriculum.{parameter}", named, "behavior", self.env.behavior_names)

    def check(self) -> None:
        """Raise `InputError` for a missing build or recording, without starting anything."""
        for behavior in (self, *self.behaviors.values()):
            _require_paired(behavior.trainer, self.env)
        self.env.check()
        listed = list(self.behaviors.values())
        for behavior in listed if listed and self.offline else (self, *listed):
            for signal in behavior.reward_signal.values():
                signal.check()
            if behavior.cloning:
                behavior.cloning.check()
            elif behavior.trainer.offline:
                raise InputError(f"trainer={behavior.trainer.name} needs recordings: set cloning.demo_path.")

    @property
    def sequence(self) -> Any:
        """The data of `env=text` and its like, or None for a game."""
        return cast(Any, self.env).data if self.env.sequential else None

    @property
    def self_playing(self) -> bool:
        return any(each.self_play for each in (self, *self.behaviors.values()))

    @property
    def offline(self) -> bool:
        """Whether every behavior that may train learns from recordings alone."""
        only_listed = bool(self.behaviors) and self.run.unlisted_behaviors == "error"
        listed = all(each.trainer.offline for each in self.behaviors.values())
        return listed and (only_listed or self.trainer.offline)

    def behavior(self, name: str) -> BehaviorSettings:
        return self.behaviors.get(name) or BehaviorSettings(
            **{key: getattr(self, key) for key in _PER_BEHAVIOR}
        )

    @property
    def deterministic_evaluation(self) -> bool:
        chosen = self.eval.deterministic
        return self.env.deterministic_evaluation if chosen is None else chosen

    @property
    def scored_env(self) -> EnvSettings:
        """`env` with `eval.env_settings`."""
        if not self.eval.env_settings:
            return self.env
        own = {each.name: getattr(self.env, each.name) for each in dataclasses.fields(self.env)}
        return parse(type(self.env), own | self.eval.env_settings, "eval.env_settings")

    @property
    def evaluation_env(self) -> EnvSettings:
        """The game to score a saved policy in: a copy sized for the evaluation, if there can be one."""
        return self.scored_env.for_evaluation(self.eval.episode_count) or self.scored_env

    @property
    def evaluation_parameters(self) -> dict[str, Sampler]:
        """The last lessons', since reward often peaks on an easy one."""
        return {
            name: parameter_curriculum.lessons[-1].value
            for name, parameter_curriculum in self.curriculum.items()
        } | self.eval.parameters

    def as_data(self) -> dict[str, Any]:
        data = {each.name: as_data(getattr(self, each.name)) for each in dataclasses.fields(self)}
        shared = {key: data[key] for key in _PER_BEHAVIOR}
        return data | {
            "behaviors": {name: difference(shared, own) for name, own in data["behaviors"].items()}
        }


def training_settings(config: Mapping[str, Any]) -> TrainingSettings:
    """The settings in a saved config, without the sections that belong to the tiers above."""
    known = {each.name for each in dataclasses.fields(TrainingSettings)}
    return parse(TrainingSettings, {key: value for key, value in config.items() if key in known})


def _require_paired(trainer: TrainerSettings, env: EnvSettings) -> None:
    is_data = env.sequential
    if trainer.sequential != is_data:
        fitting = ", ".join(name for name in TRAINERS.names if TRAINERS.find(name).sequential == is_data)
        if is_data:
            raise InputError(
                f"trainer={trainer.name} needs a game, and env={env.name} is data. Use: {fitting}."
            )
        raise InputError(
            f"trainer={trainer.name} needs env=text or env=series, and env={env.name} is a game. "
            f"For a game, use: {fitting}."
        )


def _require_known(key: str, names: Collection[str], kind: str, known: Collection[str] | None) -> None:
    for name in names:
        if known is not None and name not in known:
            raise BadKey(key, f"this environment has no {kind} '{name}'. {suggest(name, known)}")
