"""TensorBoard events in each behavior's folder, where `tensorboard --logdir results` finds them."""

import textwrap
from collections.abc import Mapping

import numpy as np
import yaml
from torch.utils.tensorboard import SummaryWriter

from mlrl.config.mlagents import Config
from mlrl.core.events import REWARD, SCORE, Ended, Evaluated, Event, Started, Summary
from mlrl.core.files import file_name
from mlrl.training.folder import RunFolder


class Board:
    """A listener."""

    _folder: RunFolder

    def __init__(self, config: Config) -> None:
        self._config = config
        self._writers: dict[str, SummaryWriter] = {}
        self._recorded: dict[str, int] = {}

    def __call__(self, event: Event) -> None:
        match event:
            case Started(folder):
                self._folder = RunFolder(folder)
                self._recorded = {line["behavior"]: line["step"] for line in self._folder.metrics()}
            case Summary(behavior, step):
                self._write(behavior, step, event.metrics, event.returns)
            case Evaluated(behavior, step):
                self._write(behavior, step, {SCORE: event.score.mean})
            case Ended():
                for writer in self._writers.values():
                    writer.close()

    def _write(
        self, behavior: str, step: int, metrics: Mapping[str, float], returns: tuple[float, ...] = ()
    ) -> None:
        writer = self._writers.get(behavior) or self._open(behavior, step)
        for tag, value in metrics.items():
            writer.add_scalar(tag, value, step)
        if returns:
            writer.add_histogram(f"{REWARD}_hist", np.array(returns), step, bins="sturges")
        writer.flush()

    def _open(self, behavior: str, step: int) -> SummaryWriter:
        # A killed run goes back to its checkpoint, so TensorBoard must forget what came after that.
        first = self._recorded.get(behavior, step - 1) + 1
        writer = SummaryWriter(str(self._folder.path / file_name(behavior)), purge_step=first)
        own = self._config.behavior(behavior)
        # Indented, so that TensorBoard's Markdown shows it as written.
        text = textwrap.indent(yaml.safe_dump(own, sort_keys=False, allow_unicode=True), "    ")
        writer.add_text("Hyperparameters", text, step)
        self._writers[behavior] = writer
        return writer
