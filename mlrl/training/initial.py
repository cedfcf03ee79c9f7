"""The weights that a new run starts from: `run.init_from` and `trainer.init_path`."""

import logging
from pathlib import Path

from mlrl.core.errors import InputError
from mlrl.training.saved import SavedRun
from mlrl.training.settings import TrainingSettings
from mlrl.training.trainee import Trainee
from mlrl.training.weights import load_what_fits

log = logging.getLogger("mlrl")


class InitialWeights:
    """Reads every checkpoint at once, so that a bad one is found before the game starts."""

    def __init__(self, settings: TrainingSettings) -> None:
        self._default = settings.run.init_from
        paths = {each.trainer.init_path for each in (settings, *settings.behaviors.values())}
        root = Path(settings.run.root).expanduser()
        self._runs = {path: SavedRun.open(path, root) for path in {self._default, *paths} if path}

    def give(self, trainee: Trainee) -> None:
        location = trainee.settings.trainer.init_path or self._default
        if not location:
            return
        saved = self._runs[location]
        # A lone behavior may have been renamed since.
        behavior = saved.behaviors[0] if len(saved.behaviors) == 1 else trainee.name
        if behavior not in saved.behaviors:
            log.warning(f"{trainee.name} starts untrained: {saved.location} has no such behavior.")
            return
        try:
            misfits = load_what_fits(trainee.algorithm, saved.weights(behavior))
        except InputError as error:
            raise InputError(f"{trainee.name} cannot start from {saved.location}: {error}") from None
        log.info(f"{trainee.name} starts from the weights in {saved.location}.")
        if misfits:
            log.warning(
                "these weights do not fit, and start untrained:" + "".join(f"\n  {m}" for m in misfits)
            )
