"""What `mlrl eval` and its like play: a run's policies or an ONNX file, in the game that the user names."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from mlrl.config.compose import Request, compose
from mlrl.config.settings import JobSettings
from mlrl.core.errors import InputError
from mlrl.core.events import Score
from mlrl.envs.base import Environment, EnvSettings
from mlrl.runs.folder import RunFolder
from mlrl.sequences.network import SequencePolicy
from mlrl.sequences.trainer import examine
from mlrl.training.checkpoints.saved_run import BestOrLast
from mlrl.training.evaluation.matches import fixed_mapping
from mlrl.training.rollout.actors import RANDOM, OnnxPolicy, RunPolicy, load_policy
from mlrl.training.rollout.collector import PolicyMapping


@dataclass(frozen=True)
class EvalTarget:
    settings: JobSettings
    player: RunPolicy | OnnxPolicy

    @classmethod
    def open(cls, target: str, request: Request, which: BestOrLast | None = None) -> Self:
        """The overrides lie over the run's own settings. A model in a run's folder has that run's."""
        player = load_policy(target, which)
        if isinstance(player, RunPolicy):
            return cls(compose(request, _playable(player.run.state["config"])), player)
        home = RunFolder(player.path.parent)
        if not home.exists() and not request.config_dir and not _names_a_game(request.overrides):
            raise InputError(
                f"say which game {player.path.name} plays, as in env=3dball or env=unity env.path=Game."
            )
        return cls(compose(request, _playable(home.config()) if home.exists() else {}), player)

    @property
    def opponents(self) -> Sequence[str]:
        """With none named, a self-play run meets random play, as it did while it trained."""
        league = self.player.run.state.get("league", {}) if isinstance(self.player, RunPolicy) else {}
        teams = {team for _, team, *_ in league.get("seats", ())}
        return self.settings.eval.opponents or ([RANDOM] if len(teams) > 1 else [])

    def game(self) -> EnvSettings:
        """Sized for the evaluation, and checked."""
        game = self.settings.env.for_evaluation(self.settings.eval.episode_count) or self.settings.env
        game.check()
        return game

    def examine(self) -> Score:
        """A sequence run's score on the last part of the data, by the coding that it was trained with."""
        data = self.settings.sequence
        player, policy = self.player, None
        if isinstance(player, RunPolicy):
            policy = player.run.policy(player.run.behaviors[0], player.which)
        if data is None or not isinstance(policy, SequencePolicy):
            raise InputError(
                f"env={self.settings.env.name} scores a sequence run, which {player.path} is not."
            )
        return examine(policy, policy.coding.encode(data.items), data.taught, data.held_out(final=True)).score

    def cast(self, environment: Environment, seed: int) -> PolicyMapping:
        return fixed_mapping(self.player, environment, seed, self.settings.deterministic_evaluation)


def _playable(config: dict) -> dict:
    """A run's config without what only training needs, which another game might not accept."""
    return {key: config[key] for key in ("env", "curriculum", "eval", "seed") if key in config}


def _names_a_game(overrides: Sequence[str]) -> bool:
    return any(word.lstrip("+").startswith("env=") for word in overrides)
