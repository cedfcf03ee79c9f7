"""What the commands share in reading arguments and printing results."""

import argparse
import json
import sys
from typing import Any, NoReturn

from mlrl.core.errors import InputError


class Parser(argparse.ArgumentParser):
    """Reports a bad argument as any other bad input, in one line."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def count(text: str) -> int:
    """The `type` of an argument that is a whole number above zero."""
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def count_or_zero(text: str) -> int:
    return 0 if text == "0" else count(text)


def print_json(data: Any) -> None:
    json.dump(data, sys.stdout, indent=2)
    print()
