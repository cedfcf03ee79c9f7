"""Play a built-in environment as a Unity player would, for any trainer that speaks Unity's protocol."""

from collections.abc import Iterator, Sequence

from mlrl.core.errors import InputError
from mlrl.utils.arguments import Parser, count

_PORT = "--mlagents-port"
_EXAMPLES = f"""Other flags, such as -batchmode or -logFile FILE, are accepted and ignored.
To stand in for the Editor: mlrl player env=3dball {_PORT} 5004.
To be launched as a build: mlrl env=unity env.path=mlrl "env.args=[player,'env=3dball']"."""


def main(arguments: Sequence[str]) -> int:
    parser = Parser(prog="mlrl player", description=__doc__, epilog=_EXAMPLES)
    parser.add_argument("overrides", nargs="*", metavar="OVERRIDE", help="such as env=basic env.agents=4")
    parser.add_argument(
        _PORT, type=count, required=True, metavar="N", help="the trainer's port on this machine"
    )
    options = parser.parse_intermixed_args(list(_without_unity_flags(arguments)))

    from mlrl.config.compose import compose_env
    from mlrl.envs.unity.player import play
    from mlrl.envs.unity.protocol.messages import LAST_PORT

    if options.mlagents_port > LAST_PORT:
        raise InputError(f"{_PORT} {options.mlagents_port}: a port is at most {LAST_PORT}")
    settings = compose_env(options.overrides)
    if settings.name == "unity":
        raise InputError("env=unity: the player stands in for Unity, so give it a game such as env=3dball")
    settings.check()
    play(settings, options.mlagents_port)
    return 0


def _without_unity_flags(arguments: Sequence[str]) -> Iterator[str]:
    """Leave out the flags that are meant for a Unity build, and their values."""
    flag = None
    for word in arguments:
        if flag == _PORT:
            flag = None
            yield word
        elif word.startswith("-"):
            flag = word.lower()
            if word.partition("=")[0] in (_PORT, "-h", "--help"):
                yield word
        elif flag == "-logfile":
            flag = None
        elif flag is None or "=" in word:
            yield word
