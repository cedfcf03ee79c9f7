"""The keys that `env=gym` and `env=pettingzoo` share, and the choice of where the copies run."""

import dataclasses
import logging
import re
from abc import abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import field
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any, Self

from mlrl.core.errors import InputError, MlrlError, suggest
from mlrl.core.settings import CountOrAuto, settings
from mlrl.envs.adapters.base import Adapter, is_open
from mlrl.envs.adapters.parallel import ParallelEnvironment, WorkerStartError
from mlrl.envs.adapters.validation import is_old_api_error
from mlrl.envs.adapters.worker_count import StepTime, choose_workers
from mlrl.envs.base import Environment, EnvSettings
from mlrl.utils.imports import TRUSTED_VARIABLE
from mlrl.utils.processes import affordable_processes, cores

log = logging.getLogger("mlrl")
EVALUATION_COPIES = 16


@settings
class AdapterSettings(EnvSettings):
    id: str
    """The game's registered id. `module:Id` first imports the module that registers it."""
    kwargs: dict[str, Any] = field(default_factory=dict)
    """Arguments for the game's constructor."""
    eval_player: bool = True
    """Whether to open separate copies for evaluation. If false, the score comes from training episodes."""
    workers: CountOrAuto = "auto"
    """Processes that step the copies, including the training process. `auto` uses several for a slow game."""

    @abstractmethod
    def open(self, seed: int, share: range | None = None) -> Adapter:
        """Open the copies in this process, or only a `share` of them."""

    @abstractmethod
    def registration(self) -> object | None:
        """What the id stands for, or None if that comes from the running program and not from an import."""

    def build(self, seed: int, logs: Path | None = None) -> Environment:
        announce = not is_open(self.behavior)
        if (workers := self._count_workers(announce)) > 1:
            open_share = partial(self._open_if_same, _text(self.registration()), seed)
            try:
                environment = ParallelEnvironment(open_share, self.num_envs, workers)
            except WorkerStartError as error:
                game = self.open(seed)  # This raises the error again if the workers were not its cause.
                if announce:
                    log.warning(f"{self.behavior}: its copies stay in this process. In a worker, {error}")
                return game
            if announce and self.workers == "auto":
                log.info(
                    f"{self.behavior}: {workers} processes step its {self.num_envs} copies (env.workers)."
                )
            return environment
        return self.open(seed)

    @property
    def behavior(self) -> str:
        """The game's name, which is also that of its behavior if it has only one."""
        return self.id

    def for_evaluation(self, episodes: int) -> Self | None:
        if not self.eval_player:
            return None
        return dataclasses.replace(self, num_envs=min(episodes, max(self.num_envs, EVALUATION_COPIES)))

    def _count_workers(self, announce: bool) -> int:
        if 1 in (self.workers, self.num_envs):
            return 1
        if self.registration() is None:
            if announce and self.workers != "auto":
                log.warning(
                    f"{self.behavior}: env.workers has no effect, because this program registered the game. "
                    f"Register it in a module, write env.id=module:Id, and set {TRUSTED_VARIABLE}=module."
                )
            return 1
        try:
            # A spare copy, so that measuring leaves no trace in the others. Its number silences warnings.
            with self.open(0, range(1, 2)) as game:
                if not game.specs:  # Behaviors are then named as agents appear, in any of the copies.
                    return 1
                if self.workers != "auto":
                    return min(self.workers, self.num_envs)
                step = StepTime.measure(game)
        except Exception:  # The copies that train report whatever is wrong with the game.
            return 1
        return choose_workers(step, self.num_envs, cores(), 1 + affordable_processes())

    def _open_if_same(self, registration: str, seed: int, share: range) -> Adapter:
        if _text(self.registration()) != registration:
            raise MlrlError(f"{self.id} is not the game that this program registered under that id.")
        return self.open(seed, share)

    def _unknown_id(self, game: str, known: Collection[str], registering: str) -> InputError:
        """`registering` says what a module must do to provide a game."""
        module = self.id.rpartition(":")[0]
        hint = "Write module:Id for a game that another package registers."
        if get_close_matches(game.lower(), [name.lower() for name in known]):
            hint = suggest(game, known)
        elif module:
            hint = ""
        if module:
            hint = f"{hint} The module '{module}' must {registering}.".lstrip()
        return InputError(f"env.id={self.id}: there is no such game. {hint}")

    @contextmanager
    def _reporting_bad_kwargs(self) -> Iterator[None]:
        """Games raise any of these errors for a bad argument. If a copy is open, the arguments are valid."""
        try:
            yield
        except (TypeError, ValueError, KeyError, AssertionError) as error:
            if not self.kwargs or is_open(self.behavior) or is_old_api_error(error):
                raise
            raise InputError(f"env.kwargs={self.kwargs}: {self.id} refused them: {error}") from None


def _text(registration: object) -> str:
    """A description that is the same in every process."""
    return re.sub(r" at 0x\w+", "", repr(registration))
