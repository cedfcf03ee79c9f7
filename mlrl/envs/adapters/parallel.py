"""The copies of a Python game, spread over this process and worker processes."""

import os
import pickle
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from mlrl.core.errors import MlrlError
from mlrl.core.samplers import Sampler
from mlrl.core.steps import Actions, Steps
from mlrl.envs.adapters.base import Adapter
from mlrl.envs.adapters.spaces import SpaceConverter
from mlrl.envs.base import Environment, Frame
from mlrl.utils.processes import cores, describe_exit, start_module

_CLOSE_SECONDS = 5.0


class WorkerStartError(MlrlError):
    """A worker could not open its copies."""


@dataclass
class _Request:
    """The calls since the last frame. Like an `Adapter`, a worker does not step before `receive`."""

    parameters: dict[str, Sampler] = field(default_factory=dict)
    resets: list[int | None] = field(default_factory=list)
    actions: dict[str, Actions] | None = None
    scoring: bool = False

    def __call__(self, game: Adapter) -> Frame:
        game.scoring = self.scoring
        game.set_parameters(self.parameters)
        for seed in self.resets:
            game.reset(seed)
        if self.actions is not None:
            game.send(self.actions)
        return game.receive()


class _Worker:
    def __init__(self, threads: int) -> None:
        self.request = _Request()
        self._unread = False
        variables = os.environ | {"OMP_NUM_THREADS": str(threads), "PYGAME_HIDE_SUPPORT_PROMPT": "1"}
        self._process = start_module("mlrl.envs.adapters.worker", None, variables)
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        self._write(os.getpid())

    def ask(self, request: object) -> None:
        if self._unread:  # Another process failed in the last frame.
            self.reply()
        self._write(request)
        self._unread = True

    def reply(self) -> Any:
        try:
            result = pickle.load(self._output)
        except (EOFError, pickle.UnpicklingError):
            status = self.wait(_CLOSE_SECONDS)
            raise MlrlError(f"the game crashed: its worker process {describe_exit(status)}.") from None
        finally:
            self._unread = False
        if isinstance(result, Exception):
            raise result
        return result

    def disconnect(self) -> None:
        for pipe in (self._input, self._output):
            with suppress(OSError):
                pipe.close()

    def wait(self, seconds: float) -> int:
        """Kill the process unless it exits in time, and return its exit status."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(max(seconds, 0))
        self._process.kill()
        return self._process.wait()

    def _write(self, message: object) -> None:
        with suppress(OSError):  # `reply` reports a worker that has died.
            self._input.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
            self._input.flush()


class ParallelEnvironment(Environment):
    """Gives the same frames as one `Adapter` with all the copies.

    `open_share` opens a range of the copies, and must be picklable. This process takes the first range, so
    it also answers every question about the game.
    """

    def __init__(self, open_share: Callable[[range], Adapter], copies: int, processes: int) -> None:
        bounds = [copies * index // processes for index in range(processes + 1)]
        own, *others = (range(*pair) for pair in pairwise(bounds))
        self._workers: list[_Worker] = []
        self._decisions: list[dict[str, int]] = []
        """For each process, how many decisions of each behavior it had in the last frame."""
        with ExitStack() as cleanup:
            cleanup.callback(self._close_workers)
            try:
                for share in others:
                    self._workers.append(_Worker(max(cores() // processes, 1)))
                    self._workers[-1].ask(partial(open_share, share))
                self._local = cleanup.enter_context(open_share(own))
                for worker in self._workers:
                    worker.reply()
            except Exception as error:
                raise WorkerStartError(str(error)) from error
            self._cleanup = cleanup.pop_all()
        self.specs, self.frames_per_second = self._local.specs, self._local.frames_per_second

    def converter(self, behavior: str) -> SpaceConverter:
        return self._local.converter(behavior)

    def reset(self, seed: int | None = None) -> None:
        self._local.reset(seed)
        for worker in self._workers:
            worker.request.resets.append(seed)
            worker.request.actions = None

    def receive(self) -> Frame:
        for worker in self._workers:
            request, worker.request = worker.request, _Request()
            request.scoring = self.scoring
            worker.ask(request)
        self._local.scoring = self.scoring
        frames = [self._local.receive(), *(worker.reply() for worker in self._workers)]
        self._decisions = [
            {name: int(np.count_nonzero(~steps.ending)) for name, steps in frame.steps.items()}
            for frame in frames
        ]
        return _merged(frames)

    def send(self, actions: Mapping[str, Actions]) -> None:
        parts: list[dict[str, Actions]] = [{} for _ in self._decisions]
        for behavior, rows in actions.items():  # A game may depend on the order of its agents' actions.
            start = 0
            for part, decisions in zip(parts, self._decisions, strict=True):
                if count := decisions.get(behavior):
                    part[behavior] = rows[start : start + count]
                    start += count
        self._local.send(parts[0])
        for worker, part in zip(self._workers, parts[1:], strict=True):
            worker.request.actions = part

    def set_parameters(self, parameters: Mapping[str, Sampler]) -> None:
        self._local.set_parameters(parameters)
        for worker in self._workers:
            worker.request.parameters.update(parameters)

    def render(self) -> np.ndarray | None:
        return self._local.render()

    def close(self) -> None:
        self._cleanup.close()

    def _close_workers(self) -> None:
        for worker in self._workers:
            worker.disconnect()
        deadline = time.monotonic() + _CLOSE_SECONDS
        for worker in self._workers:
            worker.wait(deadline - time.monotonic())


def _merged(frames: Sequence[Frame]) -> Frame:
    """Endings come first and then decisions, each in the order of the copies."""
    parts: dict[str, list[Steps]] = defaultdict(list)
    for frame in frames:
        for behavior, steps in frame.steps.items():
            parts[behavior].append(steps)
    merged = {behavior: Steps.concatenate(each) for behavior, each in parts.items()}
    for behavior, steps in merged.items():
        if np.count_nonzero(ending := steps.ending):
            merged[behavior] = steps[np.argsort(~ending, kind="stable")]
    return Frame(merged, stats=[stat for frame in frames for stat in frame.stats])
