"""Loads a config file of any ML-Agents release, and upgrades it to the current format."""

import copy
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import yaml

from mlrl.core.errors import InputError, suggest
from mlrl.mlagents.config import flat, old_parameters
from mlrl.mlagents.config.resolve import behavior, inherited, resolve
from mlrl.mlagents.config.sections import Data, section
from mlrl.utils.merging import merge
from mlrl.utils.yaml_loading import config_text, read

log = logging.getLogger("mlrl")

STEP_COUNTS = ("max_steps", "summary_freq")
"""The keys that releases before 0.14 counted in steps of the whole environment."""
AUTO_MARK = "# mlrl's general recipe"
"""How the configuration.yaml of a run with `--auto` begins."""
_AUTO_NOTE = f"""\
{AUTO_MARK} overrides the hyperparameters and network sizes below, and this format cannot hold
# all of it. To train by the recipe, give `mlrl-learn` this file with --auto. A run's config.yaml has it all.
"""


@dataclass
class Config:
    """An ML-Agents config, with the flags that have no key in it."""

    data: Data
    """The config in the current format, with every default filled in."""
    flat: bool = False
    """Whether the file was in the flat format of 0.16 and earlier."""
    per_environment: tuple[str, ...] = ()
    """The behavior keys whose values are multiplied by the number of agents."""
    refused: dict[str, str] = field(default_factory=dict)
    """The behaviors that cannot be trained, each with the reason. `data` leaves them out."""
    lesson: int = 0
    """The lesson to start with."""
    bind: str | None = None
    """The address to listen on."""
    port_flag: bool = False
    """Whether a flag set the port. It then applies even if it is the default, and to the Editor too."""
    auto: bool = False
    """Whether the general recipe replaces the hyperparameters and the network's size."""
    files: dict[str, str] = field(default_factory=dict, compare=False)
    """The config's path under "", and the path of each environment parameter read from a separate file."""
    flags: dict[str, str] = field(default_factory=dict, compare=False)
    """The flag that set each key. The keys are ML-Agents' or, for `--set`, mlrl's."""
    text: str = field(default="", compare=False, repr=False)
    """The file as it was read."""

    @property
    def behaviors(self) -> list[Data]:
        """The settings of each listed behavior, and the defaults if there are any."""
        return [*self.data["behaviors"].values(), *filter(None, [self.data["default_settings"]])]

    def behavior(self, name: str) -> Data:
        """A behavior's settings, whether or not it is listed."""
        return self.data["behaviors"].get(name) or self.data["default_settings"] or behavior({}, name)

    def locate(self, error: InputError) -> None:
        """Make an error name the flag that set its key, or else the file and the key as written there."""
        if error.key in self.flags:
            error.key = self.flags[error.key]
            return
        error.file = next(
            (file for key, file in self.files.items() if error.concerns(key)), self.files.get("")
        )
        if self.flat and error.key and (error.concerns("behaviors") or error.concerns("default_settings")):
            error.key = flat.flat_key(error.key)

    def init_path_is_in_run(self, behavior: Data) -> bool:
        """Whether `init_path` is a bare file name, which refers to the `initialize_from` run."""
        path = behavior["init_path"] or ""
        return (
            bool(self.data["checkpoint_settings"]["initialize_from"]) and PureWindowsPath(path).name == path
        )

    def without_run_flags(self) -> "Config":
        """A copy to save, which neither replaces nor resumes a run when it is used again."""
        config = copy.deepcopy(self)
        config.data["checkpoint_settings"].update(force=False, resume=False, load_model=False)
        return config

    def as_yaml(self) -> str:
        """YAML that loads back to the same settings."""
        data, defaults = copy.deepcopy(self.data), self.data["default_settings"]
        if defaults and any(inherited(own, defaults, {}) != own for own in data["behaviors"].values()):
            log.warning("the defaults are left out, as the current format would add them to every behavior")
            data["default_settings"] = None
        return _AUTO_NOTE * self.auto + yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def load(
    path: Path | None,
    values: Mapping[str, object] | None = None,
    *,
    curriculum: Path | None = None,
    sampler: Path | None = None,
    flags: Mapping[str, str] | None = None,
    text: str = "",
) -> Config:
    """Read a config, or use PPO's defaults if there is no path. Paths inside the config are not opened.

    `values` has the structure of the file and overrides it. `flags` names the flag behind each dotted key.
    `curriculum` and `sampler` are the separate files of old releases. `text` stands in for the file.
    """
    text = text or (config_text(path) if path else "default_settings: {}")
    document = read(path or Path(), text)
    with _naming_file(path):
        config = _from_flat(document) if document and flat.is_flat(document) else Config(document)
        parameters = _pop_parameters(config.data)
        _ignore_saved_flags(config.data)
    config.files, config.flags = {"": str(path)} if path else {}, dict(flags or {})
    config.text = text
    for file, reader, upgrade in (
        (curriculum, old_parameters.read_curricula, old_parameters.from_curricula),
        (sampler, read, old_parameters.from_samplers),
    ):
        if file:
            written = reader(file)
            with _naming_file(file):
                added = _checked(upgrade(written))
            parameters |= added
            config.files |= {f"environment_parameters.{name}": str(file) for name in added}
    try:
        document = merge(config.data, values or {}) | {"environment_parameters": parameters}
        config.data = resolve(document, inherit=not config.flat)
        _check_completion_criteria(config)
    except InputError as error:
        config.locate(error)
        raise
    return config


@contextmanager
def _naming_file(path: Path | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.file = path
        raise


def _checked(parameters: Data) -> Data:
    return resolve({"environment_parameters": parameters})["environment_parameters"] or {}


def _from_flat(document: Data) -> Config:
    brains = flat.brains(document)
    refused = {
        name: f"{name} uses the trainer '{brain['trainer']}', which learned from a live player. Record "
        "demonstrations instead, and train on them with behavioral_cloning or the gail reward signal."
        for name, brain in brains.items()
        if brain.get("trainer") in flat.REFUSED_TRAINERS
    }
    if len(refused) == len(brains):
        raise InputError(next(iter(refused.values())))
    for reason in refused.values():
        log.warning(reason)
    behaviors = {name: flat.upgrade(brain, name) for name, brain in brains.items() if name not in refused}
    data = {"default_settings": behaviors.pop("default", None), "behaviors": behaviors}
    refused.pop("default", None)
    return Config(data, True, STEP_COUNTS if flat.counts_environment_steps(brains) else (), refused)


def _ignore_saved_flags(document: Data) -> None:
    """Ignore `force` and `resume` in a saved configuration.yaml, where they describe the earlier run.

    A saved file is recognized by also listing the deprecated keys, which hand-written files leave out.
    """
    start = document.get("checkpoint_settings")
    if isinstance(start, dict) and start.keys() >= {"force", "resume", "load_model", "train_model"}:
        document["checkpoint_settings"] = start | {"force": False, "resume": False, "load_model": False}


def _pop_parameters(document: Data) -> Data:
    """Remove the environment parameters, which 0.17 kept under two other headings."""
    return (
        old_parameters.from_curricula(document.pop("curriculum", None))
        | old_parameters.from_samplers(document.pop("parameter_randomization", None))
        | section(document.pop("environment_parameters", None), "environment_parameters")
    )


def _check_completion_criteria(config: Config) -> None:
    """Report criteria that can never be met, such as those that name a misspelled behavior."""
    listed = config.data["behaviors"]
    criteria = {
        f"environment_parameters.{name}.curriculum.{index}.completion_criteria": lesson["completion_criteria"]
        for name, parameter in (config.data["environment_parameters"] or {}).items()
        for index, lesson in enumerate(parameter["curriculum"][:-1])
    }
    if listed:
        for name in sorted({each["behavior"] for each in criteria.values()} - set(listed)):
            log.warning(f"lessons wait on '{name}', which is not listed. {suggest(name, listed)}")
    for key, each in criteria.items():
        if each["measure"] == "Elo" and not config.behavior(each["behavior"])["self_play"]:
            raise InputError(
                f"{each['behavior']} has no Elo rating, since it has no self_play section.",
                key=f"{key}.measure",
            )
