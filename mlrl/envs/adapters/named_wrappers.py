"""Finds and applies the Gymnasium wrappers that `env.wrappers` names."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import gymnasium
from gymnasium.error import DependencyNotInstalled

from mlrl.core.errors import InputError, suggest
from mlrl.utils.imports import import_trusted

_KEY = "env.wrappers"
_BUILT_IN = "gymnasium.wrappers"


@dataclass(frozen=True)
class NamedWrapper:
    kind: type[gymnasium.Wrapper]
    arguments: Mapping[str, Any]

    @classmethod
    def find(cls, entry: Any) -> Self:
        """From `Name`, or `{Name: {argument: value}}`. The name may start with a module."""
        match list(entry.items()) if isinstance(entry, Mapping) else [(entry, None)]:
            case [(str(name), Mapping() | None as arguments)]:
                wrapper = cls(_wrapper_class(name), arguments or {})
                wrapper._check_arguments()
                return wrapper
        raise InputError(
            "each entry is a wrapper's name, or one name with its arguments, "
            "as in [FlattenObservation, {FrameStackObservation: {stack_size: 4}}].",
            key=_KEY,
        )

    def apply(self, game: gymnasium.Env) -> gymnasium.Env:
        """Lists are passed as tuples, which YAML lacks and Gymnasium requires for shapes."""
        arguments = {key: tuple(v) if isinstance(v, list) else v for key, v in self.arguments.items()}
        try:
            return self.kind(game, **arguments)
        except (TypeError, ValueError, LookupError, AssertionError, DependencyNotInstalled) as error:
            game.close()
            cause = str(error) or f"it observes {game.observation_space} and acts in {game.action_space}"
            raise InputError(f"{self.kind.__name__} cannot wrap this game: {cause}", key=_KEY) from None

    def _check_arguments(self) -> None:
        signature, name = inspect.signature(self.kind.__init__), self.kind.__name__
        accepted = list(signature.parameters)[2:]
        if "func" in accepted and self.kind.__module__.startswith(_BUILT_IN):
            raise InputError(
                f"{name} takes a function, which a config cannot hold. Write a subclass of "
                "gymnasium.Wrapper, and name it as module.Class.",
                key=_KEY,
            )
        try:
            signature.bind("self", "env", **self.arguments)
        except TypeError as error:
            raise InputError(f"{name}({', '.join(accepted)}): {error}.", key=_KEY) from None


def _wrapper_class(location: str) -> type[gymnasium.Wrapper]:
    """Only wrapper classes are looked up, because a config file could otherwise call any function."""
    module, _, name = location.replace(":", ".").rpartition(".")
    members = vars(import_trusted(module or _BUILT_IN, _KEY, location))
    wrappers = {
        key: each
        for key, each in members.items()
        if isinstance(each, type) and issubclass(each, gymnasium.Wrapper)
    }
    if name not in wrappers:
        own = "" if module else " Write module.Class for your own."
        problem = f"{module or 'Gymnasium'} has no wrapper class '{name}'. {suggest(name, wrappers)}{own}"
        raise InputError(problem, key=_KEY)
    return wrappers[name]
