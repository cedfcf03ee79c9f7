"""Runs an ONNX model as Unity does."""

from collections.abc import Sequence

import numpy as np
import onnx

from mlrl.core.errors import InputError
from mlrl.core.seeding import generator
from mlrl.core.specs import BehaviorSpec
from mlrl.core.steps import Actions, Choice, argmax_by_branch
from mlrl.export.check.inspector import fit_problems, format_problems
from mlrl.export.check.interface import ModelInterface, read_interface
from mlrl.export.check.package import Package
from mlrl.export.loading import OnnxSession


class OnnxActor:
    """An `Actor` for a model of version 2 or 3. Like Unity, it does not clip or mask the outputs."""

    def __init__(self, model: onnx.ModelProto, spec: BehaviorSpec, *, deterministic: bool, seed: int) -> None:
        self._model = interface = read_interface(model)
        _require_fit(interface, spec, deterministic)
        self._actions = spec.actions
        self._sensor_inputs = interface.sensor_inputs(spec)
        self._session = OnnxSession(model, seed)
        self._rng = generator(seed, "onnx")

        self._outputs = {}
        if spec.actions.continuous:
            self._outputs["continuous"] = interface.action_output("continuous", deterministic)
        if spec.actions.branches:
            self._outputs["discrete"] = interface.action_output("discrete", deterministic)
            # Early exports have every branch in `action`, and only the last in `discrete_actions`.
            if interface.version == 2 and not spec.actions.continuous and "action" in interface.outputs:
                self._outputs["discrete"] = "action"
        if interface.memory_size:
            self._outputs["memory"] = "recurrent_out"

    @property
    def memory_size(self) -> int:
        """The model's own memory, followed by the last discrete action if the model asks for it."""
        return self._model.memory_size + len(self._actions.branches) * ("prev_action" in self._model.inputs)

    def act(self, obs: Sequence[np.ndarray], action_mask: np.ndarray, memory: np.ndarray) -> Choice:
        count, actions = len(action_mask), self._actions
        results = {}
        if count:
            values = self._session.run(list(self._outputs.values()), self._inputs(obs, action_mask, memory))
            results = dict(zip(self._outputs, values, strict=True))

        def rows(kind: str, width: int) -> np.ndarray:
            values = results.get(kind, np.zeros(0))
            if values.size != count * width:
                raise InputError(
                    f"the model's `{self._outputs[kind]}` has shape {list(values.shape)}, but {count} agents "
                    f"need {width} values each."
                )
            return values.reshape(count, width)

        if self._model.version == 2:
            discrete = self._sample(rows("discrete", actions.choices))
        else:
            discrete = rows("discrete", len(actions.branches)).astype(np.int64)
        memory = rows("memory", self._model.memory_size)
        if "prev_action" in self._model.inputs:
            memory = np.hstack([memory, discrete])
        continuous = rows("continuous", actions.continuous).astype(np.float32)
        return Choice(Actions(continuous, discrete), memory.astype(np.float32), {})

    def _inputs(
        self, obs: Sequence[np.ndarray], action_mask: np.ndarray, memory: np.ndarray
    ) -> dict[str, np.ndarray]:
        count, infos = len(action_mask), self._model.inputs
        values = {"action_masks": action_mask, "sequence_length": np.ones(1)}
        values["recurrent_in"], values["prev_action"] = np.hsplit(memory, [self._model.memory_size])
        if "epsilon" in infos:
            values["epsilon"] = self._rng.standard_normal((count, *infos["epsilon"].shape))
        for name, sensor in zip(self._sensor_inputs, obs, strict=True):
            if sensor.dtype == np.uint8:
                sensor = sensor / np.float32(255)
            if name in self._model.swapped:
                # The order in which Barracuda hands over an entity list, and which such a graph undoes.
                sensor = sensor.reshape(count, sensor.shape[2], sensor.shape[1]).swapaxes(1, 2)
            values[name] = np.hstack([values[name], sensor]) if name in values else sensor

        feed = {}
        for name, info in infos.items():
            shape = (1,) * len(info.axes) if name == "sequence_length" else (count, *info.shape)
            if name not in values or values[name].size != np.prod(shape):
                raise InputError(f"the agent has nothing of size {info} for the model's input `{name}`.")
            feed[name] = values[name].reshape(shape).astype(np.float32, copy=False)
        return feed

    def _sample(self, log_probs: np.ndarray) -> np.ndarray:
        """One choice from each branch, by the Gumbel-max trick."""
        noisy = log_probs + self._rng.gumbel(size=log_probs.shape)
        return argmax_by_branch(noisy, self._actions.branches)


def _require_fit(model: ModelInterface, spec: BehaviorSpec, deterministic: bool) -> None:
    if deterministic and not model.outputs_containing("deterministic_"):
        raise InputError(
            "the model has no deterministic outputs. Play it with sampled actions "
            "(eval.deterministic=false), or export it again."
        )
    problems = list(format_problems(model, deterministic)) or list(fit_problems(model, spec, Package()))
    if problems:
        raise InputError("the model does not fit the agent:" + "".join(f"\n  {each}" for each in problems))
