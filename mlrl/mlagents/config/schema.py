"""The keys and defaults of ML-Agents 1.1, section by section.

These defaults belong to that format, and do not follow changes to mlrl's defaults.
"""

import math
from dataclasses import field
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from mlrl.core import limits
from mlrl.core.settings import BadKey, Fraction, NonNegative, Number, Positive, settings


def _truncated(value: Any) -> Any:
    """ML-Agents drops the fraction of a whole-number key. It may also be written as `5.0e5`."""
    if isinstance(value, bool):
        raise ValueError(f"{value} is not a number")
    try:
        return math.trunc(float(value)) if isinstance(value, str | float) else value
    except (ValueError, OverflowError):
        raise ValueError(f"'{value}' is not a whole number") from None


Whole = Annotated[int, BeforeValidator(_truncated)]
Count = Annotated[int, Field(gt=0), BeforeValidator(_truncated)]
CountOrZero = Annotated[int, Field(ge=0), BeforeValidator(_truncated)]
AtLeastZero = Annotated[Whole, AfterValidator(lambda value: max(value, 0))]
AtLeastOne = Annotated[Whole, AfterValidator(lambda value: max(value, 1))]
"""ML-Agents accepts lower values, which have the same effect as the minimum."""
Text = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, bool) else value)]
"""YAML reads an unquoted `yes` or `true` as a boolean."""
Schedule = Literal["linear", "constant"]


@settings
class Memory:
    sequence_length: Count = 64
    memory_size: Count = 128

    def __post_init__(self) -> None:
        if self.memory_size % 2:
            raise BadKey("memory_size", f"{self.memory_size} should be even")


@settings
class Network:
    normalize: bool = False
    hidden_units: Count = 128
    num_layers: AtLeastZero = 2
    vis_encode_type: Literal["simple", "nature_cnn", "resnet", "match3", "fully_connected"] = "simple"
    memory: Any = None
    goal_conditioning_type: Literal["hyper", "none"] = "hyper"
    deterministic: bool = False


@settings
class Poca:
    batch_size: Count = 1024
    buffer_size: AtLeastOne = 10240
    learning_rate: NonNegative = 3e-4
    beta: Number = 5e-3
    epsilon: NonNegative = 0.2
    lambd: Fraction = 0.95
    num_epoch: Count = 3
    learning_rate_schedule: Schedule = "linear"
    beta_schedule: Schedule = "linear"
    epsilon_schedule: Schedule = "linear"


@settings
class Ppo(Poca):
    shared_critic: bool = False


@settings
class Sac:
    batch_size: Count = 128
    buffer_size: Count = 50000
    learning_rate: NonNegative = 3e-4
    learning_rate_schedule: Schedule = "constant"
    buffer_init_steps: AtLeastZero = 0
    tau: Fraction = 0.005
    steps_per_update: Positive = 1.0
    save_replay_buffer: bool = False
    init_entcoef: NonNegative = 1.0
    reward_signal_steps_per_update: Positive = 1.0


@settings
class Bc:
    """The successor of the old `offline_bc`. Its demonstrations are under `behavioral_cloning`."""

    batch_size: Count = 64
    learning_rate: NonNegative = 3e-4


TRAINERS: dict[str, type] = {"ppo": Ppo, "sac": Sac, "poca": Poca, "bc": Bc}


@settings
class ExtrinsicSignal:
    gamma: Fraction = 0.99
    strength: Number = 1.0
    network_settings: Any = None


@settings
class CuriositySignal(ExtrinsicSignal):
    learning_rate: NonNegative = 3e-4
    encoding_size: Count | None = None


@settings
class RndSignal(CuriositySignal):
    learning_rate: NonNegative = 1e-4


@settings
class GailSignal(CuriositySignal):
    use_actions: bool = False
    use_vail: bool = False
    demo_path: str


SIGNALS: dict[str, type] = {
    "extrinsic": ExtrinsicSignal,
    "curiosity": CuriositySignal,
    "rnd": RndSignal,
    "gail": GailSignal,
}


@settings
class BehavioralCloning:
    demo_path: str
    steps: AtLeastZero = 0
    strength: NonNegative = 1.0
    samples_per_update: CountOrZero = 0
    num_epoch: CountOrZero | None = None
    batch_size: CountOrZero | None = None


@settings
class SelfPlay:
    save_steps: AtLeastOne = 20000
    team_change: AtLeastOne | None = None
    swap_steps: AtLeastOne = 2000
    window: Count = 10
    play_against_latest_model_ratio: Annotated[
        Number, AfterValidator(lambda share: min(max(share, 0.0), 1.0))
    ] = 0.5
    initial_elo: Number = 1200.0


@settings
class Behavior:
    trainer_type: str = "ppo"
    hyperparameters: Any = None
    network_settings: Any = None
    reward_signals: Any = None
    init_path: str | None = None
    keep_checkpoints: Whole = 5
    even_checkpoints: bool = False
    checkpoint_interval: Whole = 500000
    max_steps: AtLeastZero = 500000
    time_horizon: AtLeastOne = 64
    summary_freq: Whole = 50000
    threaded: bool = False
    self_play: Any = None
    behavioral_cloning: Any = None


def _measure(value: Any) -> Any:
    """Ignore case, since Unity's manual capitalizes only `Elo`."""
    return {"reward": "reward", "progress": "progress", "elo": "Elo"}.get(str(value).lower(), value)


@settings
class Criteria:
    behavior: str
    measure: Annotated[Literal["reward", "progress", "Elo"], BeforeValidator(_measure)] = "reward"
    min_lesson_length: AtLeastZero = 0
    signal_smoothing: bool = True
    threshold: Number = 0.0
    require_reset: bool = False

    def __post_init__(self) -> None:
        if self.measure == "progress" and not 0 <= self.threshold <= 1:
            raise BadKey("threshold", f"{self.threshold:g} should be from 0 to 1 to measure progress")


@settings
class CurriculumLesson:
    name: Text
    value: Any
    completion_criteria: Any = None


@settings
class Env:
    env_path: str | None = None
    env_args: list[Text] | None = None
    base_port: Annotated[Whole, Field(ge=0, le=65535)] = 5005
    num_envs: Annotated[Count, Field(le=limits.WORKERS)] = 1
    num_areas: Count = 1
    timeout_wait: Count = 60
    seed: Whole = -1
    max_lifetime_restarts: Whole = 10
    restarts_rate_limit_n: Whole = 1
    restarts_rate_limit_period_s: Whole = 60

    def __post_init__(self) -> None:
        if self.num_envs > 1 and self.env_path is None:
            raise BadKey("num_envs", f"{self.num_envs} players need a build. Name it with --env.")


@settings
class Engine:
    width: Whole = 84
    height: Whole = 84
    quality_level: Whole = 5
    time_scale: Annotated[Number, AfterValidator(lambda scale: scale if scale > 0 else 1.0)] = 20.0
    target_frame_rate: Whole = -1
    capture_frame_rate: Whole = 60
    no_graphics: bool = False
    no_graphics_monitor: bool = False


@settings
class Checkpoint:
    run_id: Text = "ppo"
    initialize_from: Text | None = None
    load_model: bool = False
    resume: bool = False
    force: bool = False
    train_model: bool = False
    inference: bool = False
    results_dir: str = "results"


@settings
class Torch:
    device: str | None = None


@settings
class File:
    default_settings: Any = None
    behaviors: dict[str, Any] = field(default_factory=dict)
    env_settings: Any = None
    engine_settings: Any = None
    environment_parameters: dict[str, Any] | None = None
    checkpoint_settings: Any = None
    torch_settings: Any = None
    debug: bool = False


RUN_SECTIONS: dict[str, type] = {
    "env_settings": Env,
    "engine_settings": Engine,
    "checkpoint_settings": Checkpoint,
    "torch_settings": Torch,
}
