"""A listener: `listener=[scores]`. It keeps each evaluation in a CSV file in the run's folder."""

from mlrl import Evaluated, Started
from mlrl.core.settings import settings
from mlrl.training.listeners import ListenerSettings


@settings
class ScoresSettings(ListenerSettings):
    file: str = "scores.csv"

    def build(self):
        return Scores(self.file)


class Scores:
    def __init__(self, file):
        self.file = file

    def __call__(self, event):
        if isinstance(event, Started):
            self.path = event.folder / self.file
        elif isinstance(event, Evaluated):
            with self.path.open("a", encoding="utf-8") as scores:
                print(event.behavior, event.step, event.score.mean, sep=",", file=scores)
