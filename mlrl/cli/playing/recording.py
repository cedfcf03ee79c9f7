"""Records a trained policy as demonstrations."""

from functools import cache
from pathlib import Path

from mlrl.cli.playing.agents import pick_behavior
from mlrl.core.seeding import derive_seed
from mlrl.demos import DemoWriter
from mlrl.demos.experience import first_episodes
from mlrl.experience.store import Experience
from mlrl.training.evaluation.episodes import evaluate
from mlrl.training.evaluation.target import EvalTarget
from mlrl.training.rollout.collector import ActorAssignment
from mlrl.utils.arguments import require_writable
from mlrl.utils.files import atomic_write


def record(subject: EvalTarget, path: Path, behavior: str | None) -> None:
    """Play as `mlrl eval` does, and write one behavior's episodes one after another."""
    require_writable(path, "--out")
    settings, rows = subject.settings, dict[str, Experience]()
    game = subject.game()
    if game.behavior_names is not None:
        pick_behavior(behavior, game.behavior_names)
    seed = derive_seed(settings.seed, "demo record")
    with game.build(seed) as environment:
        playing = subject.cast(environment, seed)

        @cache
        def cast(name: str, team: int) -> ActorAssignment:
            actor = playing(name, team).actor
            if behavior in (None, name) and name not in rows:
                rows[name] = Experience(environment.specs[name], memory_size=actor.memory_size)
            return ActorAssignment(actor, rows.get(name))

        evaluate(environment, cast, settings.eval, settings.evaluation_parameters, seed)
        pick_behavior(behavior, environment.specs)
    ((name, experience),) = rows.items()
    with atomic_write(path) as file, DemoWriter(file, name, experience.spec, name=path.stem) as writer:
        for episode in first_episodes(experience, settings.eval.episode_count):
            writer.record(*episode)
