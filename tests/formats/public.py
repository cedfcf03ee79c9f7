"""Everything that users' scripts, configs and shell history may rely on, one name a line.

`python -m tests.formats.public` adds what is new to public.txt, and never takes a line away. The Python names
outside `mlrl.__all__` are listed by hand, in documented.txt.
"""

import argparse
import dataclasses
import importlib
import inspect
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from unittest import mock

import mlrl
from mlrl.cli.main import command_names
from mlrl.config.files import config_names
from mlrl.config.keys import keys_of
from mlrl.config.registries import REGISTRIES
from mlrl.config.settings import JobSettings
from mlrl.core.specs import Sensor
from mlrl.networks.body import NetworkSettings
from mlrl.search.sweep.settings import SweepSettings
from mlrl.training.lessons import ParameterCurriculum
from mlrl.utils.arguments import Parser
from mlrl.utils.files import shipped

LIST = Path(__file__).with_name("public.txt")


def pinned() -> set[str]:
    return set(LIST.read_text("utf-8").splitlines())


def current() -> set[str]:
    return {
        *_python(),
        *_keys(),
        *_groups(),
        *_weights(),
        *(line for name in command_names() for line in _command([name])),
    }


def _python() -> Iterator[str]:
    for name in mlrl.__all__:
        thing = getattr(mlrl, name)
        yield f"python {name}"
        if dataclasses.is_dataclass(thing):
            for place, field in enumerate(dataclasses.fields(thing)):
                yield f"python {name}.{field.name}, field {place}"
        elif not (inspect.isclass(thing) and issubclass(thing, Exception)):
            yield from _parameters(name, thing)
        for member in dir(thing) if inspect.isclass(thing) else ():
            value = inspect.getattr_static(thing, member)
            if not member.startswith("_") and (inspect.isfunction(value) or isinstance(value, property)):
                yield f"python {name}.{member}"
                yield from _parameters(f"{name}.{member}", value) if callable(value) else ()


def _parameters(name: str, function) -> Iterator[str]:
    """A line for each, so that a new one with a default changes no other."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, parameter in enumerate(parameters):
        bare = parameter.replace(annotation=parameter.empty)
        where = "by name" if parameter.kind >= parameter.KEYWORD_ONLY else f"argument {place}"
        yield f"python {name}({bare}), {where}"


def _keys() -> Iterator[str]:
    classes = {"": JobSettings, "sweep.": SweepSettings, "curriculum.<parameter>.": ParameterCurriculum}
    for group, registry in REGISTRIES.items():
        for name in registry.names:
            if (kind := registry.find(name)).__module__.startswith("mlrl."):
                classes[f"{group}={name}: "] = kind
    for prefix, kind in classes.items():
        for key in keys_of(kind):
            yield f"key {prefix}{key.name}"
            yield from (
                f"key {prefix}{key.name}={choice}"
                for choice in key.choices
                if choice not in ("true", "false")
            )


def _groups() -> Iterator[str]:
    for group in shipped("conf").iterdir():
        yield from (f"group {group.name}={name}" for name in config_names(group))
    yield from (f"sweep {name}" for name in config_names(shipped("sweeps")))


def _weights() -> Iterator[str]:
    """The checkpoint keys of encoders that are too large for a saved run, or that no built-in task needs."""
    encoders = "simple", "nature_cnn", "resnet", "match3", "fully_connected"
    bodies = {name: NetworkSettings(vis_encode_type=name).build([Sensor((3, 36, 36))]) for name in encoders}
    bodies["vector and entities"] = NetworkSettings(normalize=True).build([Sensor((2,)), Sensor((3, 4))])
    for name, body in bodies.items():
        yield from (f"weight {name}: {key} {list(value.shape)}" for key, value in body.state_dict().items())


def _command(words: list[str]) -> Iterator[str]:
    """Each command makes its parser as it runs, so it is caught as it prints its help."""
    with mock.patch.object(Parser, "print_help", autospec=True) as helped, suppress(SystemExit):
        importlib.import_module(f"mlrl.cli.commands.{words[0]}").main([*words[1:], "--help"])
    parser: argparse.ArgumentParser = helped.call_args.args[0]
    command = f"command {' '.join(words)}"
    yield command
    for action in parser._actions:
        if action.dest == "action":
            yield from (line for choice in action.choices for line in _command([*words, choice]))
            continue
        for flag in [] if action.dest == "help" else action.option_strings or [f"<{action.dest}>"]:
            yield f"{command} {flag}{' VALUE' if action.option_strings and action.nargs != 0 else ''}"
            yield from (f"{command} {flag} {choice}" for choice in action.choices or ())


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line in sorted(pinned() | current())), "utf-8", newline="\n")
