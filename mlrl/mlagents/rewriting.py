"""Writes changed settings into the text of the user's ML-Agents config."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAMLError

from mlrl.config.settings import JobSettings
from mlrl.core.errors import InputError
from mlrl.core.settings import as_data, flatten, parse
from mlrl.mlagents.config import Config, flat, load
from mlrl.mlagents.config.sections import Data, only
from mlrl.mlagents.config.trainers import hyperparameter_keys
from mlrl.mlagents.keys import RUN_KEYS
from mlrl.mlagents.learn.launch import with_local_paths
from mlrl.mlagents.learn.messages import silence
from mlrl.mlagents.translation import to_mlagents, to_mlagents_parameter, to_mlrl
from mlrl.utils import yaml_loading
from mlrl.utils.merging import merge
from mlrl.utils.yaml_editing import KeyPath, differences, edit

Changes = dict[KeyPath, Any]
_PASSES = 4
"""A change can reach other keys through an anchor, a default or a derived value, and then is undone there."""
_NEW_RUN = dict.fromkeys(("force", "resume", "load_model", "inference"), False)
_DEFAULTS, _PARAMETERS = "default_settings", "environment_parameters"


def rewrite(config: Config, settings: JobSettings, run_keys: Collection[str] = ()) -> bytes:
    """The config's file, with as much of `settings` as its format can hold, set to train a new run.

    Run-wide settings such as `env.time_scale` have flags, and are written only if they are among `run_keys`.
    """
    with silence():
        wanted = _wanted(config, settings, run_keys)
        # A configuration.yaml that ML-Agents saved as Python objects has no comments to keep.
        current = load(None, text=config.as_yaml() if "!!python/" in config.text else config.text)
        for _ in range(_PASSES):
            previous = current
            for place, section in wanted.items():
                current = _with_section(current, place, section)
            if current is previous:
                break
    return _encoded_like(Path(config.files[""]), current.text)


def _wanted(config: Config, settings: JobSettings, run_keys: Collection[str]) -> dict[KeyPath, Any]:
    """What `_section` should give for each place in the file."""
    own = parse(JobSettings, with_local_paths(to_mlrl(config)))
    names: dict[KeyPath, str] = {(_DEFAULTS,): ""} if config.data[_DEFAULTS] else {}
    names |= {("behaviors", name): name for name in [*config.data["behaviors"], *settings.behaviors]}
    wanted = {
        place: _behavior(
            _section(config, place), as_data(own.behavior(name)), as_data(settings.behavior(name))
        )
        for place, name in names.items()
    }
    for name, curriculum in as_data(settings.curriculum).items():
        place = (_PARAMETERS, name)
        same = as_data(own.curriculum).get(name) == curriculum
        wanted[place] = _section(config, place) if same else to_mlagents_parameter(curriculum)
    values = flatten(as_data(settings))
    wanted |= {tuple(RUN_KEYS[key].split(".")): values[key] for key in run_keys if key in RUN_KEYS}
    return wanted | {("checkpoint_settings", key): value for key, value in _NEW_RUN.items()}


def _behavior(section: Data, before: Data, after: Data) -> Data:
    """A setting that this format cannot hold, such as `auto`, keeps the user's value."""
    after = to_mlagents(after)
    section = merge(section, _changed(to_mlagents(before), after))
    return section | {
        "hyperparameters": only(section["hyperparameters"], hyperparameter_keys(after["trainer_type"])),
        "reward_signals": only(section["reward_signals"], after["reward_signals"]),
    }


def _changed(before: Any, after: Any) -> Any:
    if not (isinstance(before, Mapping) and isinstance(after, Mapping)):
        return after
    return {key: _changed(before.get(key), value) for key, value in after.items() if before.get(key) != value}


def _section(config: Config, place: KeyPath) -> Any:
    """A part of the config with its defaults filled in. A parameter has its shortest form."""
    heading, name = place[0], place[-1]
    if heading == _DEFAULTS:
        return config.data[_DEFAULTS]
    if heading == "behaviors":
        return config.behavior(name)
    if heading == _PARAMETERS:
        curriculum = to_mlrl(config)["curriculum"].get(name)
        return curriculum and to_mlagents_parameter(curriculum)
    return config.data[heading][name]


def _with_section(config: Config, place: KeyPath, wanted: Any) -> Config:
    """Try all the changes together, since some depend on each other, and failing that one by one."""
    changes = dict(differences(_section(config, place), wanted, place))
    if place[0] == _PARAMETERS and not all(_is_written(config, path[:-1]) for path in changes):
        changes = {place: wanted}
    if not changes:
        return config
    if edited := _edited(config, place, changes):
        return edited
    for path, value in changes.items():
        config = _edited(config, place, {path: value}) or config
    return config


def _edited(config: Config, place: KeyPath, changes: Changes) -> Config | None:
    """None if the changes are invalid in this format, or have no effect."""
    if config.flat:
        changes = flat.flat_changes(_document(config), changes)
    with suppress(InputError, YAMLError):
        edited = load(None, text=edit(config.text, changes))
        if _section(edited, place) != _section(config, place):
            return edited
    return None


def _document(config: Config) -> Data:
    return yaml_loading.read(Path(), config.text)


def _is_written(config: Config, path: KeyPath) -> bool:
    """Whether the file has this section in the shortest form, and not in that of an earlier release."""
    section: Any = _document(config)
    try:
        for key in path:
            section = section[key]
    except (LookupError, TypeError):
        return False
    return isinstance(section, list) or (isinstance(section, dict) and len(section) > 1)


def _encoded_like(original: Path, text: str) -> bytes:
    """With the original's encoding and line endings, so that a diff shows only the changed values."""
    content = original.read_bytes() if original.is_file() else b""
    encoding = json.detect_encoding(content)
    newline = "\r\n" if "\r\n" in content.decode(encoding, "replace") else "\n"
    return text.replace("\n", newline).encode(encoding)
