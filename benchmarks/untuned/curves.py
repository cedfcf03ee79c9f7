"""Learning curves, and when they reach a score."""

from dataclasses import dataclass, field
from statistics import mean

WINDOW_STEPS, WINDOW_EPISODES = 3000, 12
HOLD_STEPS = 12_000


@dataclass
class Curve:
    points: list[tuple[int, int, float]] = field(default_factory=list)
    """For each summary: its step, how many episodes ended since the last, and their total return."""

    @property
    def steps(self) -> int:
        return self.points[-1][0] if self.points else 0

    def mean(self, start: float, end: float) -> float | None:
        """The mean return of the episodes that ended between these steps, if any did."""
        inside = [point for point in self.points if start < point[0] <= end]
        episodes = sum(count for _, count, _ in inside)
        return sum(total for _, _, total in inside) / episodes if episodes else None

    def recent_mean(self, index: int) -> float | None:
        """Over the shortest window that ends at this point and has WINDOW_STEPS and WINDOW_EPISODES."""
        end, episodes, total = self.points[index][0], 0, 0.0
        for earlier in range(index, -1, -1):
            episodes += self.points[earlier][1]
            total += self.points[earlier][2]
            start = self.points[earlier - 1][0] if earlier else 0
            if episodes >= WINDOW_EPISODES and round(end - start, -3) >= WINDOW_STEPS:
                return total / episodes
        return None

    def steps_to(self, threshold: float) -> int | None:
        """The first step at which the recent mean, and that of the next HOLD_STEPS, reach the threshold."""
        for index, (step, _, _) in enumerate(self.points):
            recent = self.recent_mean(index)
            if recent is not None and recent >= threshold and step + HOLD_STEPS <= self.steps:
                following = self.mean(step, step + HOLD_STEPS)
                if following is not None and following >= threshold:
                    return step
        return None

    def area(self, steps: int) -> float:
        """The mean height of the curve up to this step. Every summary with an episode counts equally."""
        return mean(total / count for step, count, total in self.points if count and step <= steps)

    def tenths(self) -> list[float | None]:
        return [self.mean(self.steps * part / 10, self.steps * (part + 1) / 10) for part in range(10)]
