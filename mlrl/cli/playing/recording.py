"""Records a trained policy as demonstrations."""

from functools import cache
from pathlib import Path

from mlrl.cli.playing.behavior_specs import pick_behavior
from mlrl.demos import DemoWriter
from mlrl.demos.experience import first_episodes
from mlrl.experience.store import Experience
from mlrl.training.evaluation.episodes import play_episodes
from mlrl.training.evaluation.target import EvalTarget
from mlrl.training.rollout.collector import ActorAssignment
from mlrl.utils.files import atomic_write


def record(target: EvalTarget, path: Path, behavior: str | None) -> None:
    """Play as `mlrl eval` does, and write one behavior's episodes one after another."""
    settings, recorded = target.settings, dict[str, Experience]()
    if settings.env.behavior_names is not None:
        pick_behavior(behavior, settings.env.behavior_names)
    with target.open_game("demo record") as (game, playing):
        specs = game.environment.specs

        @cache
        def mapping(name: str, team: int) -> ActorAssignment:
            actor = playing(name, team).actor
            if behavior in (None, name) and name not in recorded:
                recorded[name] = Experience(specs[name], memory_size=actor.memory_size)
            return ActorAssignment(actor, recorded.get(name))

        play_episodes(game, mapping)
        pick_behavior(behavior, specs)
    ((name, experience),) = recorded.items()
    with atomic_write(path) as file, DemoWriter(file, name, experience.spec, name=path.stem) as writer:
        for episode in first_episodes(experience, settings.eval.episode_count):
            writer.record(*episode)
