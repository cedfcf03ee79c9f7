"""Train agents. This is what `mlrl` does when no command is named."""

import argparse
import ast
from collections.abc import Sequence
from pathlib import Path

from mlrl import __version__
from mlrl.cli.main import command_names
from mlrl.utils.arguments import Parser
from mlrl.utils.files import shipped
from mlrl.utils.shell import command_line

_EXAMPLES = """examples:
  mlrl trainer=ppo env=3dball
  mlrl env=gym env.id=CartPole-v1 seed=3 trainer.learning_rate=1e-3
  mlrl env=unity env.path=Builds/Game run.id=first
  mlrl run.id=first run.resume=true trainer.max_steps=2e6
  mlrl -m seed=1,2,3 trainer.learning_rate=3e-4,1e-3
"""


def main(arguments: Sequence[str]) -> int:
    options = _parser("-h" in arguments or "--help" in arguments).parse_intermixed_args(arguments)

    from mlrl.config.compose import Request, compose

    request = Request(tuple(options.overrides), options.config_dir, options.config_name)
    if options.multirun and not options.cfg:
        from mlrl.cli.running import multirun

        return multirun.main(request)
    settings = compose(request)
    if options.cfg:
        from mlrl.core.settings import as_data
        from mlrl.runs.folder import config_yaml

        print(config_yaml(as_data(settings)), end="")
        return 0

    from mlrl.cli.running.single import train

    def resume_hint(folder: Path) -> str:
        root = [] if settings.run.root == "outputs" else [f"run.root={settings.run.root}"]
        words = [*root, f"run.id={settings.run.id or folder.name}", "run.resume=true"]
        return command_line("mlrl", *words, *_import_overrides(settings.env))

    return train(settings, resume_hint, request.overrides)


def _import_overrides(env: object) -> list[str]:
    """The overrides that import a module. A resume must repeat them, since files cannot import."""
    game, channels = getattr(env, "id", None) or "", getattr(env, "side_channels", ())
    words = [f"env.id={game}"] if ":" in game else []
    return words + ([f"env.side_channels=[{','.join(channels)}]"] if channels else [])


def _parser(for_help: bool) -> Parser:
    parser = Parser(
        prog="mlrl",
        usage="%(prog)s [KEY=VALUE ...] [options]\n       %(prog)s COMMAND ...",
        description="Train, evaluate, tune and compare game agents.",
        epilog="\n".join([_groups(), _commands(), _EXAMPLES]) if for_help else None,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("overrides", nargs="*", metavar="KEY=VALUE", help="a group's choice or a setting, in Hydra's grammar")
    add("-m", "--multirun", action="store_true", help="train once for each combination of values")
    add("-c", "--cfg", choices=["job"], help="print every setting instead of training")
    add("--resolve", action="store_true", help=argparse.SUPPRESS)
    add("-cd", "--config-dir", type=Path, metavar="FOLDER", help="your own configs, which take precedence")
    add("-cn", "--config-name", metavar="NAME", help="a config in that folder to start from")
    add("--version", action="version", version=f"mlrl {__version__}")
    return parser


def _groups() -> str:
    lines = ["groups:"]
    for group in sorted(shipped("conf").iterdir()):
        if options := sorted(path.stem for path in group.glob("*.yaml")):
            lines.append(f"  {group.name + '=':<15}{', '.join(options)}")
    return "\n".join(lines) + "\n"


def _commands() -> str:
    """Each command's first sentence, read without importing it."""
    lines = ["commands (each has its own --help):"]
    for name in sorted(set(command_names()) - {"train"}):
        source = Path(__file__).with_name(f"{name}.py").read_bytes()
        lines.append(f"  {name:<12}{(ast.get_docstring(ast.parse(source)) or '').splitlines()[0]}")
    return "\n".join(lines) + "\n"
