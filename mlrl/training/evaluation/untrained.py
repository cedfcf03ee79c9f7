"""The score of a behavior's untrained policy, taken from the first episodes that training plays anyway."""

from statistics import fmean, pstdev
from typing import Any

from mlrl.runs.records import UntrainedSummary
from mlrl.training.rollout.collector import TeamStep
from mlrl.training.settings import TrainingSettings

_FEWEST_EPISODES, _MOST_EPISODES = 10, 200


class UntrainedScore:
    """Counts the episodes that begin before the first update, and at least the first ten.

    They are picked as they begin, since the first to finish are the short ones.
    """

    def __init__(self, *, collecting: bool) -> None:
        self._collecting = collecting
        self._team: int | None = None
        self._playing: set[int] = set()
        self._returns: list[float] = []

    def add(self, step: TeamStep, *, updated: bool) -> None:
        if not (self._collecting or self._playing):
            return
        if self._team not in (None, step.team):  # Teams that learn together may cancel each other's gains.
            self.discard()
            return
        self._team = step.team
        if step.ended:
            whole = step.ended.whole
            scores = zip(whole.agent.tolist(), whole.score.tolist(), strict=True)
            self._returns += [score for agent, score in scores if agent in self._playing]
            self._playing.difference_update(step.ended.agent.tolist())
        wanted = _FEWEST_EPISODES if updated else _MOST_EPISODES
        self._collecting &= len(self._returns) + len(self._playing) < wanted
        if self._collecting:
            self._playing.update(step.began.tolist())

    def discard(self) -> None:
        self._collecting, self._playing, self._returns = False, set(), []

    @property
    def baseline(self) -> UntrainedSummary | None:
        returns = self._returns
        if len(returns) < _FEWEST_EPISODES:
            return None
        return UntrainedSummary(mean=fmean(returns), std=pstdev(returns), episodes=len(returns))

    def state_dict(self) -> dict[str, Any]:
        return {"collecting": self._collecting, "playing": sorted(self._playing), "returns": self._returns}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._collecting, self._playing = state["collecting"], set(state["playing"])
        self._returns = list(state["returns"])


def scores_the_first_game(settings: TrainingSettings) -> bool:
    """Whether the final score is measured in the game that the first episodes were played in."""
    lessons = any(each.criteria for each in settings.curriculum.values())
    other_build = getattr(settings.env, "eval_path", None)
    opponents = settings.self_playing or settings.eval.opponents
    return not (lessons or other_build or opponents or settings.eval.parameters)
