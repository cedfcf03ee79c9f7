"""What `mlrl eval` and its like play: a run's policies or an ONNX file, in the game that the user names."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import onnx

from mlrl.config.compose import Request, compose
from mlrl.config.settings import JobSettings
from mlrl.core.errors import InputError, suggest
from mlrl.core.files import file_name
from mlrl.core.seeding import generator
from mlrl.core.steps import Actor
from mlrl.envs.base import Environment
from mlrl.export.runtime import OnnxActor, load_model
from mlrl.networks.compute import Compute
from mlrl.networks.policy import PolicyActor
from mlrl.training.collector import Cast, Role
from mlrl.training.folder import RunFolder
from mlrl.training.saved import SavedRun, Which


@dataclass(frozen=True)
class Subject:
    settings: JobSettings
    path: Path
    run: SavedRun | None = None
    model: onnx.ModelProto | None = field(default=None, repr=False)
    which: Which | None = None

    @classmethod
    def open(cls, target: str, request: Request, which: Which | None = None) -> Self:
        """The overrides lie over the run's own settings. A model in a run's folder has that run's."""
        path = Path(target).expanduser()
        if path.suffix == ".pt" or not (path.is_file() or path.suffix.lower() == ".onnx"):
            run = SavedRun.open(target)
            return cls(compose(request, _playable(run.state["config"])), run.location, run=run, which=which)
        model, home = load_model(path), RunFolder(path.parent)
        if not home.exists() and not request.config_dir and not _names_a_game(request.overrides):
            raise InputError(
                f"say which game {path.name} plays, as in env=3dball or env=unity env.path=Game."
            )
        return cls(compose(request, _playable(home.config()) if home.exists() else {}), path, model=model)

    def cast(self, environment: Environment, seed: int) -> Cast:
        roles: dict[str, Role] = {}

        def role(behavior: str, team: int) -> Role:
            if behavior not in roles:
                roles[behavior] = Role(self._actor(behavior, environment, seed))
            return roles[behavior]

        return role

    def _actor(self, behavior: str, environment: Environment, seed: int) -> Actor:
        spec, deterministic = environment.specs[behavior], self.settings.deterministic_evaluation
        if self.run is None:
            # A game's other behaviors are played by the models of their names beside this one.
            own = self.path.with_name(f"{file_name(behavior)}.onnx")
            another = len(environment.specs) > 1 and not self.path.stem.startswith(own.stem) and own.is_file()
            model = load_model(own) if another or self.model is None else self.model
            try:
                return OnnxActor(model, spec, deterministic=deterministic, seed=seed)
            except InputError as error:
                raise InputError(f"{self.path} cannot play {behavior}: {error}") from None
        known = self.run.behaviors
        trained = known[0] if len(known) == 1 else behavior
        if trained not in known:
            raise InputError(f"{self.path} has no behavior '{behavior}'. {suggest(behavior, known)}")
        if not self.run.spec(trained).fits(spec):
            raise InputError(f"{self.path} was trained with {self.run.spec(trained)}. {behavior} has {spec}.")
        rng = None if deterministic else generator(seed, behavior)
        return PolicyActor(self.run.policy(trained, self.which), Compute(), rng)


def _playable(config: dict) -> dict:
    """A run's config without what only training needs, which another game might not accept."""
    return {key: config[key] for key in ("env", "curriculum", "eval", "seed") if key in config}


def _names_a_game(overrides: Sequence[str]) -> bool:
    return any(word.lstrip("+").startswith("env=") for word in overrides)
