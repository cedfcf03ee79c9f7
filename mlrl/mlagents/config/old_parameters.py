"""Converts the curricula and samplers of releases up to 0.17 to `environment_parameters`."""

from pathlib import Path
from typing import Any

from mlrl.core.errors import InputError
from mlrl.core.settings import Number, settings
from mlrl.mlagents.config.sections import Data, filled, only, section
from mlrl.utils.yaml_loading import read


@settings
class _Curriculum:
    measure: str
    thresholds: list[Number]
    min_lesson_length: Any = None
    signal_smoothing: Any = None
    parameters: dict[str, list[Number]]


def read_curricula(path: Path) -> Data:
    """Curricula by brain, from a folder of <Brain>.json files, one such file, or a file keyed by brain."""
    if not path.is_dir():
        document = read(path)
        return {path.stem: document} if "thresholds" in document else document
    files = sorted(file for file in path.glob("[!.]*") if file.suffix.lower() == ".json")
    if not files:
        raise InputError(f"{path} holds no <Brain>.json curriculum")
    return {file.stem: read(file) for file in files}


def from_curricula(curricula: Any) -> Data:
    parameters = {}
    for brain, data in section(curricula, "curriculum").items():
        curriculum = filled(_Curriculum, data, brain, lenient=True)
        # A change of lesson always reset the environment in those releases.
        shared = only(curriculum, ["measure", "min_lesson_length", "signal_smoothing"])
        shared |= {"behavior": brain, "require_reset": True}
        criteria = [*(shared | {"threshold": threshold} for threshold in curriculum["thresholds"]), None]
        for name, values in curriculum["parameters"].items():
            if len(values) != len(criteria):
                raise InputError(
                    f"{brain}.parameters.{name} has {len(values)} values. "
                    f"It needs {len(criteria)}, one more than there are thresholds."
                )
            lessons = [
                {"name": f"Lesson{index}", "value": value, "completion_criteria": criteria[index]}
                for index, value in enumerate(values)
            ]
            parameters[name] = {"curriculum": lessons}
    return parameters


def from_samplers(samplers: Any) -> Data:
    """Games now draw a value each time they read one, so `resampling-interval` is dropped."""
    parameters = {}
    for name, data in section(samplers, "parameter_randomization").items():
        if name != "resampling-interval":
            arguments = section(data, name)
            if "sampler-type" not in arguments:
                raise InputError("a value is required", key=f"{name}.sampler-type")
            parameters[name] = {
                "sampler_type": arguments.pop("sampler-type"),
                "sampler_parameters": arguments,
            }
    return parameters
