"""A run's policies as a checkpoint holds them, for evaluating, exporting and starting from."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import torch

from mlrl.core.errors import InputError, suggest
from mlrl.core.specs import BehaviorSpec
from mlrl.networks import NETWORKS
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import seeded_weights
from mlrl.networks.policy import Policy
from mlrl.runs.folder import RunFolder
from mlrl.runs.lookup import find_run
from mlrl.training.checkpoints import io
from mlrl.training.checkpoints.weights import under
from mlrl.training.settings import TrainingSettings, training_settings
from mlrl.utils.files import user_path
from mlrl.utils.merging import merge
from mlrl.utils.redaction import restore_secrets

BestOrLast = Literal["best", "last"]


@dataclass(frozen=True)
class SavedRun:
    location: Path
    """The run's folder, or the checkpoint that was named."""
    state: dict[str, Any]

    @classmethod
    def open(cls, location: str | Path, root: Path | None = None) -> Self:
        """From a checkpoint file, a run's folder, or a run's id under `root`, outputs/ or results/."""
        path = user_path(location)
        if path.is_file():
            state: Any = io.load(path)
            if "trainees" not in state:
                raise InputError(f"{path} is a part of a replay buffer, and holds no policy.")
            return cls(path, _with_secrets(state, RunFolder(path.absolute().parent.parent)))
        if path.suffix == ".pt":
            raise InputError(f"{path} does not exist.")
        folder = find_run(root / path if root and RunFolder(root / path).exists() else path)
        if kind := folder.info().kind:
            raise InputError(f"{folder.path} is a {kind}. Name one of the runs inside it.")
        state = io.Checkpoints(folder.checkpoints).latest()
        if state is None:
            raise InputError(f"{folder.path} has no checkpoint yet.")
        return cls(folder.path, _with_secrets(state, folder))

    @cached_property
    def settings(self) -> TrainingSettings:
        return training_settings(self.state["config"])

    def network(self, behavior: str) -> NetworkSettings:
        """With what `auto` chose. Unlike `settings`, this does not need the run's game to be installed."""
        config = self.state["config"]
        own = config["behaviors"].get(behavior, {}).get("network", {})
        return NETWORKS.validate(merge(config["network"], own)).fitted(self.spec(behavior))

    @property
    def behaviors(self) -> list[str]:
        return list(self.state["trainees"])

    @property
    def is_self_play(self) -> bool:
        """Whether it trained teams against each other. A snapshot does not say."""
        return len({team for _, team, *_ in self.state.get("league", {}).get("seats", ())}) > 1

    def spec(self, behavior: str) -> BehaviorSpec:
        return BehaviorSpec.from_data(self._trainer(behavior)["spec"])

    def agents(self, behavior: str) -> int:
        return self._trainer(behavior)["agents"]

    def weights(self, behavior: str) -> dict[str, Any]:
        """The algorithm's latest state: the policy under `policy.`, and whatever else it learns."""
        return self._trainer(behavior)["learners"]["algorithm"]

    def policy(self, behavior: str, which: BestOrLast | None = None) -> Policy:
        """On the CPU in float32. By default the one that the run ships. With no best, the last."""
        own = self.settings.behavior(behavior)
        with seeded_weights(0):
            policy = own.trainer.build_policy(spec := self.spec(behavior), own.network.fitted(spec))
        history = self.state["judge"]["standings"].get(behavior, {})
        shipped = "last" if history.get("superseded") else self.settings.run.ship
        best = history.get("best_weights") if (which or shipped) == "best" else None
        policy.load_state_dict(best or under("policy", self.weights(behavior)))
        return policy.to(torch.float32)

    def extract(self, behavior: str, path: Path) -> None:
        """Write a small checkpoint of one behavior's latest weights, to evaluate, export or start from."""
        trainer = {"spec": self._trainer(behavior)["spec"], "learners": {"algorithm": self.weights(behavior)}}
        state = {"config": self.state["config"], "trainees": {behavior: trainer}, "judge": {"standings": {}}}
        io.save(path, state)

    def _trainer(self, behavior: str) -> dict[str, Any]:
        if behavior not in self.state["trainees"]:
            raise InputError(
                f"{self.location} has no behavior '{behavior}'. {suggest(behavior, self.behaviors)}"
            )
        return self.state["trainees"][behavior]


def _with_secrets(state: dict[str, Any], folder: RunFolder) -> dict[str, Any]:
    """The game may need those that the checkpoint leaves out, which the run's config.yaml has."""
    with suppress(InputError):
        return state | {"config": restore_secrets(state["config"], folder.config())}
    return state
