"""The checks of Unity's Behavior Parameters inspector: the model's format, and its fit with the agent."""

from collections.abc import Iterable, Iterator
from math import prod

from mlrl.core.specs import BehaviorSpec, Sensor
from mlrl.export.check.interface import ModelInterface, Problem, TensorInfo, error, warning
from mlrl.export.check.package import Package

_ACTION_OUTPUTS = (
    "action",
    "continuous_actions",
    "discrete_actions",
    "deterministic_continuous_actions",
    "deterministic_discrete_actions",
)
_OTHER_INPUTS = ("prev_action", "epsilon", "action_masks", "sequence_length", "recurrent_in")
_EXPORT_AGAIN = "Export the model again with `mlrl export`."
_OR_RETRAIN = "or train a model for this agent."


def format_problems(model: ModelInterface, deterministic: bool) -> Iterator[Problem]:
    """The first of G1 to G7 that fails. Nothing else can be read from such a model."""
    for check, name in (("G1", "version_number"), ("G2", "memory_size")):
        if name not in model.constants:
            yield _no_constant(check, name)
            return
    if not any(name in model.outputs for name in _ACTION_OUTPUTS):
        yield warning(
            "G3",
            "Unity reads actions from `continuous_actions` or `discrete_actions`, but the model's outputs "
            f"are {_names(model.outputs)}. {_EXPORT_AGAIN}",
        )
    elif model.single_output:
        for check, name in (("G6", "action_output_shape"), ("G7", "is_continuous_control")):
            if name not in model.constants:
                yield _no_constant(check, name)
                return
    else:
        for check, kind in (("G4", "continuous"), ("G5", "discrete")):
            if fault := _action_output_problem(model, kind, deterministic):
                yield warning(check, fault)
                return


def _no_constant(check: str, name: str) -> Problem:
    return warning(check, f"Unity needs a constant output `{name}`, and the model has none. {_EXPORT_AGAIN}")


def _action_output_problem(model: ModelInterface, kind: str, deterministic: bool) -> str | None:
    found = model.outputs_containing(f"{kind}_actions")
    size, wanted = f"{kind}_action_output_shape", model.action_output(kind, deterministic)
    if not found:
        return None
    if sum(model.constants.get(size, ())) <= 0:
        return (
            f"Unity takes the output `{found[0]}` for {kind} actions, and then needs a constant output "
            f"`{size}` above 0. Add that constant, or remove or rename the output."
        )
    if wanted not in model.outputs:
        state, other = ("on", "off") if deterministic else ("off", "on")
        return (
            f"With deterministic inference {state}, actions come from `{wanted}`, but the model has only "
            f"{_names(found)}. Turn deterministic inference {other}, or export the model again."
        )
    return None


def fit_problems(model: ModelInterface, spec: BehaviorSpec, package: Package) -> Iterator[Problem]:
    """The remaining checks, for a model with no `format_problems`."""
    if model.version < 2:
        yield error("V1", f"The model is version {model.version}, and Unity needs 2 or 3. Train it again.")
    elif model.version > 3:
        yield error("V2", f"The model is version {model.version}, and Unity knows 2 and 3. {_EXPORT_AGAIN}")
    elif model.version == 2 and model.memory_size > 0 and not package.is_1_x:
        yield error(
            "V3",
            f"The model is version 2 and has memory (size {model.memory_size}), which Unity refuses from "
            "package 2.0 on. Train it again, to get a version 3 model.",
        )
    if model.memory_size < 0:
        yield warning("G8", f"`memory_size` is {model.memory_size}, and must be 0 or more. {_EXPORT_AGAIN}")
        return
    if model.version == 2:
        yield from _version_2_inputs(model, spec, package)
    elif model.version == 3:
        yield from _version_3_inputs(model, spec)
    yield from _outputs(model, spec)


def _version_3_inputs(model: ModelInterface, spec: BehaviorSpec) -> Iterator[Problem]:
    names = model.sensor_inputs(spec)
    for index, name in enumerate(names):
        if name not in model.inputs:
            yield _no_input("P1", model, spec, index)
        else:
            yield from _sensor_shape(f"S{len(spec.sensors[index].shape) + 1}", model, spec, index)
    if model.memory_size > 0 and "recurrent_in" not in model.inputs:
        yield warning(
            "P2", f"The model has memory (size {model.memory_size}) but no `recurrent_in`. {_EXPORT_AGAIN}"
        )
    yield from _masks("P3", model)
    for name in model.inputs:
        if name not in (*names, *_OTHER_INPUTS):
            yield _unfed_input("S1", model, spec, name)
    yield from _previous_action("S5", model, spec)


def _version_2_inputs(model: ModelInterface, spec: BehaviorSpec, package: Package) -> Iterator[Problem]:
    names = model.sensor_inputs(spec)
    yield from _vector_total(model, spec)
    for index, (name, sensor) in enumerate(zip(names, spec.sensors, strict=True)):
        if len(sensor.shape) == 1:
            continue
        if name not in model.inputs:
            yield _no_input("L2" if len(sensor.shape) == 3 else "L3", model, spec, index)
        else:
            yield from _sensor_shape("L8", model, spec, index)

    images = [name for name in model.inputs if name.startswith("visual_observation_")]
    cameras = sum(len(sensor.shape) == 3 for sensor in spec.sensors)
    if len(images) > cameras:
        yield warning(
            "L4",
            f"The model has more image inputs ({len(images)}) than the agent has visual sensors ({cameras}). "
            f"{_observation_summary(model, spec)} Add the missing camera or grid sensors, {_OR_RETRAIN}",
        )
    halves = all(any(name.endswith(half) for name in model.inputs) for half in ("_h", "_c"))
    if model.memory_size > 0 and not halves and not package.is_1_x:
        yield warning(
            "L5",
            "A version 2 model with memory needs one input whose name ends in `_h` and one in `_c`, but its "
            f"inputs are {_names(model.inputs)}. Train it again, to get a version 3 model.",
        )
    yield from _masks("L6", model)
    yield from _previous_action("L8", model, spec)
    for name in model.inputs:
        if name not in (*names, "vector_observation", *_OTHER_INPUTS) and "visual_observation" not in name:
            yield _unfed_input("L9", model, spec, name)


def _vector_total(model: ModelInterface, spec: BehaviorSpec) -> Iterator[Problem]:
    lengths = [sensor.shape[0] for sensor in spec.sensors if len(sensor.shape) == 1]
    total = f"{' + '.join(map(str, lengths))} = {sum(lengths)}" if len(lengths) > 1 else str(sum(lengths))
    info = model.inputs.get("vector_observation")
    if info is None and lengths:
        yield warning(
            "L1",
            f"The model has no input `vector_observation`, but the agent's vector sensors hold {total} "
            f"values. {_observation_summary(model, spec)} Remove those sensors, {_OR_RETRAIN}",
        )
    elif info is not None and info.shape[-1:] != (sum(lengths),):
        yield warning(
            "L7",
            f"The model's `vector_observation` takes {info} values, but the agent's vector sensors hold "
            f"{total}. {_observation_summary(model, spec)} Change Space Size, Stacked Vectors or the ray "
            f"sensors until they add up, {_OR_RETRAIN}",
        )


def _sensor_shape(check: str, model: ModelInterface, spec: BehaviorSpec, index: int) -> Iterator[Problem]:
    sensor, name = spec.sensors[index], model.sensor_inputs(spec)[index]
    info = model.inputs[name]
    if _takes(info, sensor):
        return
    settings = {
        1: "Change its Space Size, Stacked Vectors or rays",
        2: "Change its Max Num Observables and Observable Size",
    }.get(len(sensor.shape), "Change its channels, height and width")
    if len(info.shape) != len(sensor.shape) or any(_takes(info, other) for other in spec.sensors):
        settings = "Check the sensors' order (Unity sorts them by name) and sizes"
    yield warning(
        check,
        f"The model's `{name}` takes {info}, but {_sensor(spec, index)} gives {sensor}. "
        f"{_observation_summary(model, spec)} {settings}, {_OR_RETRAIN}",
    )


def _takes(info: TensorInfo, sensor: Sensor) -> bool:
    """Unity compares channels, height and width. It skips axes that the sensor lacks, and throws later."""

    def image(shape: tuple[int, ...]) -> tuple[int, ...]:
        return (*shape[:1], *[1] * (3 - len(shape)), *shape[1:])

    return prod(info.shape) == prod(sensor.shape) and image(info.shape) == image(sensor.shape)


def _no_input(check: str, model: ModelInterface, spec: BehaviorSpec, index: int) -> Problem:
    return warning(
        check,
        f"The model has no input `{model.sensor_inputs(spec)[index]}` for {_sensor(spec, index)}, which "
        f"gives {spec.sensors[index]}. {_observation_summary(model, spec)} Remove that sensor, {_OR_RETRAIN}",
    )


def _unfed_input(check: str, model: ModelInterface, spec: BehaviorSpec, name: str) -> Problem:
    if name.startswith("obs_"):
        advice = f"{_observation_summary(model, spec)} Add the missing sensor, {_OR_RETRAIN}"
    else:
        advice = f"This agent's sensors feed {_names(model.sensor_inputs(spec))}. Rename or remove the input."
    return warning(check, f"Nothing feeds the model's input `{name}` of size {model.inputs[name]}. {advice}")


def _masks(check: str, model: ModelInterface) -> Iterator[Problem]:
    if model.branches and "action_masks" not in model.inputs:
        yield warning(
            check,
            "The model has discrete actions but no input `action_masks`, so it can pick forbidden actions. "
            + _EXPORT_AGAIN,
        )


def _previous_action(check: str, model: ModelInterface, spec: BehaviorSpec) -> Iterator[Problem]:
    info, branches = model.inputs.get("prev_action"), spec.actions.branches
    if info is not None and info.shape[-1:] != (len(branches),):
        yield warning(
            check,
            f"The model's `prev_action` takes {info} values, one a branch, but the agent's branches are "
            f"{list(branches)}. Change Discrete Branches, {_OR_RETRAIN}",
        )


def _outputs(model: ModelInterface, spec: BehaviorSpec) -> Iterator[Problem]:
    actions = spec.actions
    if model.continuous != actions.continuous:
        yield warning(
            "O1",
            f"The model gives {model.continuous} continuous actions, but the agent takes "
            f"{actions.continuous}. Set Continuous Actions so that with any actuators there are "
            f"{model.continuous}, {_OR_RETRAIN}",
        )
    if model.memory_size > 0 and "recurrent_out" not in model.outputs:
        yield warning(
            "O2", f"The model has memory (size {model.memory_size}) but no `recurrent_out`. {_EXPORT_AGAIN}"
        )
    if model.version == 3 and model.branches != actions.branches:
        yield warning(
            "O3",
            f"The model's discrete branches are {list(model.branches)}, but the agent's are "
            f"{list(actions.branches)}. Change Discrete Branches (actuators' branches follow them), "
            + _OR_RETRAIN,
        )
    if model.version == 2 and sum(model.branches) != actions.choices:
        yield warning(
            "L10",
            f"The model's discrete branches hold {sum(model.branches)} choices in all, but the agent's "
            f"{list(actions.branches)} hold {actions.choices}. Change Discrete Branches, {_OR_RETRAIN}",
        )


def _sensor(spec: BehaviorSpec, index: int) -> str:
    name = spec.sensors[index].name
    return f"the agent's sensor {index}" + (f" ({name})" if name else "")


def _observation_summary(model: ModelInterface, spec: BehaviorSpec) -> str:
    takes = ", ".join(str(info) for name, info in model.inputs.items() if "obs" in name)
    gives = ", ".join(f"{sensor.name} {sensor}".strip() for sensor in spec.sensors)
    return f"The model observes [{takes}] and the agent [{gives}]."


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names)) or "nothing"
