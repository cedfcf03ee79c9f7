"""Train with the config and the command line of `mlagents-learn`."""

from mlrl.cli import learn_flags
from mlrl.cli.learn_config import configure
from mlrl.core.errors import InputError


def main(arguments: list[str]) -> int:
    flags = learn_flags.parse(arguments, "mlrl learn", __doc__)
    config = configure(flags)
    if not flags.dry_run:
        raise InputError("only --dry-run is connected so far")
    print(config.as_yaml(), end="")
    return 0
