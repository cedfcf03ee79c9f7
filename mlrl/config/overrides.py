"""Parses `KEY=VALUE` overrides in Hydra's grammar, and accepts unquoted names and paths."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, Self

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override as HydraOverride
from hydra.errors import HydraException
from omegaconf import DictConfig, ListConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from mlrl.core import limits
from mlrl.core.errors import InputError
from mlrl.utils.redaction import redact

_TEXT_KEYS = {"env.column", "env.id", "env.host", "run.id", "run.root", "run.init_from", "run.scheduler"}
_TEXT_SUFFIXES = (".path", "_path", "tracking.uri", "tracking.experiment", "tracking.note")


def is_text(key: str) -> bool:
    """Whether a key holds a name or a path, which Hydra's grammar would reject or silently change."""
    return key in _TEXT_KEYS or key.endswith(_TEXT_SUFFIXES)


@dataclass(frozen=True)
class Override:
    key: str
    """Any dotted path. Unlike in Hydra, a part may start with a digit, as behavior names do."""
    value: Any
    prefix: Literal["", "+", "~"] = ""
    """A new key needs no `+`, since the settings classes know which keys exist."""

    @classmethod
    def parse(cls, word: str) -> Self:
        key, equals, text = word.partition("=")
        if key.startswith("~"):
            return cls(key[1:], None, "~")
        name = key.lstrip("+").strip()
        if not equals or not all(name.split(".")):
            raise InputError(f"'{redact(word)}' should be KEY=VALUE, such as trainer.learning_rate=1e-3.")
        return cls(name, _value(name, text), "+" if key.startswith("+") else "")

    def apply(self, config: DictConfig) -> None:
        try:
            if self.prefix != "~":
                OmegaConf.update(config, self.key, self.value, merge=True)
                return
            parent, _, last = self.key.rpartition(".")
            section = OmegaConf.select(config, parent) if parent else config
            if isinstance(section, ListConfig):
                del section[int(last)]
            elif isinstance(section, DictConfig):
                section.pop(last, None)
        except (OmegaConfBaseException, TypeError, ValueError, IndexError) as error:
            raise InputError(str(error).splitlines()[0], key=self.key) from None


def parse_value(key: str, text: str) -> HydraOverride:
    """Parse a value. Raises `HydraException` if the grammar does not allow it."""
    if len(text) > limits.OVERRIDE_CHARACTERS:
        raise InputError(f"the value has over {limits.OVERRIDE_CHARACTERS:,} characters.", key=key)
    try:
        return _parser().parse_override(f"key={text}")
    except RecursionError:
        raise InputError("the value is nested too deeply.", key=key) from None


@cache
def _parser() -> OverridesParser:
    return OverridesParser.create()


def _value(key: str, text: str) -> Any:
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    if is_text(key) and not quoted and text != "null":
        return text
    try:
        override = parse_value(key, text)
    except HydraException:
        raise InputError(
            f"{key}={redact(text)}: this value cannot be read. Put text in quotes, as in \"{key}='...'\"."
        ) from None
    if override.is_sweep_override():
        raise InputError(
            f"{key}={text}: that is several values. Add -m to try each, or write a list as [{text}]."
        )
    return override.value()
