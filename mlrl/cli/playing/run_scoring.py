"""Plays a run's model for `mlrl doctor`: beside random actions, and on a Unity build at normal speed."""

import logging
from dataclasses import dataclass, field, replace

from mlrl.core.events import Score
from mlrl.core.seeding import derive_seed
from mlrl.diagnosis.run_checks import is_better
from mlrl.diagnosis.run_findings import Replay
from mlrl.envs.base import Environment
from mlrl.envs.unity.settings import UnitySettings
from mlrl.training.evaluation.episodes import EvalGame, play_episodes, pooled
from mlrl.training.evaluation.matches import play_matches
from mlrl.training.evaluation.target import EvalTarget
from mlrl.training.rollout.actors import FixedPolicy, RandomPolicy, fixed_mapping, load_opponents
from mlrl.training.rollout.collector import ActorAssignment
from mlrl.training.settings import TrainingSettings

log = logging.getLogger("mlrl")
_SLOW_EPISODE_STEPS = 1000
"""At Unity's usual ten decisions a second, this is 100 seconds of the game's time."""
_SLOW_FRAMES, _FEWEST_SLOW_EPISODES = 2000, 4
_SECOND_ROUND_EPISODES, _SECOND_ROUND_FRAMES = 200, 20_000


@dataclass
class _Scorer:
    """Scores policies in one game, and notes what it sees of the game."""

    target: EvalTarget
    frames: int = 0
    rounds: int = 0
    teams: set[int] = field(default_factory=set)

    def scores(
        self, policy: FixedPolicy, environment: Environment, settings: TrainingSettings
    ) -> dict[str, Score]:
        self.rounds += 1
        seed = derive_seed(settings.seed, "doctor", self.rounds)
        playing = fixed_mapping(policy, environment, seed, settings.deterministic_evaluation)

        def mapping(behavior: str, team: int) -> ActorAssignment:
            self.teams.add(team)
            return playing(behavior, team)

        game = EvalGame(environment, settings, seed, self._count_frame)
        rivals = list(load_opponents("eval.opponents", self.target.opponents, settings.run.root).values())
        return (play_matches(game, mapping, rivals) if rivals else play_episodes(game, mapping)).scores

    def _count_frame(self) -> None:
        self.frames += 1


def against_random(target: EvalTarget) -> dict[str, Replay]:
    """By behavior. Empty if the model plays against itself, since its gains then cancel out.

    A few episodes cannot show a modest lead, so a close result is followed by a longer second round.
    """
    settings, scorer = target.settings, _Scorer(target)
    with settings.evaluation_env.build(derive_seed(settings.seed, "doctor")) as environment:
        model = scorer.scores(target.policy, environment, settings)
        if len(scorer.teams) > 1 and not target.opponents:
            return {}
        random = scorer.scores(RandomPolicy(), environment, settings)
        affordable = settings.eval.episode_count * _SECOND_ROUND_FRAMES // max(scorer.frames, 1)
        if affordable and any(_is_close(model[name], random[name]) for name in model if name in random):
            rules = replace(settings.eval, episodes=min(affordable, _SECOND_ROUND_EPISODES))
            for scores, policy in ((model, target.policy), (random, RandomPolicy())):
                more = scorer.scores(policy, environment, replace(settings, eval=rules))
                scores.update({name: pooled([scores[name], more[name]]) for name in more if name in scores})
    return {name: Replay(model[name], random[name]) for name in model if name in random}


def _is_close(one: Score, other: Score) -> bool:
    return not (is_better(one, other) or is_better(other, one))


def at_both_time_scales(target: EvalTarget) -> dict[str, dict[float, Score]]:
    """By behavior, the model's score at the training speed and at time scale 1. Empty unless these differ.

    Both have their episodes cut at the same length. The slow game plays fewer episodes if they are long.
    """
    settings, env = target.settings, target.settings.evaluation_env
    if not (isinstance(env, UnitySettings) and isinstance(settings.env, UnitySettings)):
        return {}
    if (training_speed := settings.env.time_scale) <= 1:
        return {}
    scorer = _Scorer(target)
    rules = replace(settings.eval, max_steps=min(settings.eval.max_steps, _SLOW_EPISODE_STEPS))

    def scores(time_scale: float, episodes: int) -> dict[str, Score]:
        with replace(env, time_scale=time_scale).build(derive_seed(settings.seed, "doctor")) as environment:
            terms = replace(settings, eval=replace(rules, episodes=episodes))
            return scorer.scores(target.policy, environment, terms)

    fast = scores(training_speed, rules.episode_count)
    affordable = max(rules.episode_count * _SLOW_FRAMES // max(scorer.frames, 1), _FEWEST_SLOW_EPISODES)
    episodes = min(affordable, rules.episode_count)
    log.info(f"Playing {episodes} episodes at time scale 1, which may take minutes. Ctrl-C skips them.")
    normal = scores(1.0, episodes)
    return {name: {training_speed: fast[name], 1.0: normal[name]} for name in fast if name in normal}
