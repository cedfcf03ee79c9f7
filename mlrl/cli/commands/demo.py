"""Describe a .demo file, or record one from a trained policy."""

from collections.abc import Sequence
from math import isfinite
from pathlib import Path

from mlrl.cli.playing.arguments import add_target_arguments, open_target
from mlrl.core.errors import InputError
from mlrl.utils.arguments import Parser, output_file, print_json


def main(arguments: Sequence[str]) -> int:
    parser = Parser(prog="mlrl demo", description=__doc__)
    parser.add_argument("action", choices=_ACTIONS, help="see `mlrl demo ACTION --help`")
    return _ACTIONS[parser.parse_args(arguments[:1]).action](arguments[1:])


def _info(arguments: Sequence[str]) -> int:
    parser = Parser(prog="mlrl demo info", description="Describe a .demo file, or a folder of them.")
    parser.add_argument("path", type=Path, metavar="FILE")
    parser.add_argument("--json", action="store_true", help="print only JSON")
    options = parser.parse_args(arguments)
    _describe(options.path, as_json=options.json)
    return 0


def _record(arguments: Sequence[str]) -> int:
    parser = Parser(
        prog="mlrl demo record",
        description="Record a trained policy as a .demo file, in the game that `mlrl eval` would play.",
        epilog="example: mlrl demo record teacher --out Teacher.demo --episodes 50",
    )
    add_target_arguments(parser)
    add = parser.add_argument
    add("--out", type=output_file, required=True, metavar="FILE", help="the .demo file to write")
    add("--behavior", metavar="NAME", help="which to record, in a game that has several")
    add("--force", action="store_true", help="replace FILE if it exists")
    add("--json", action="store_true", help="print only JSON")
    options = parser.parse_intermixed_args(arguments)
    out = options.out
    if out.suffix != ".demo":
        raise InputError(f"--out {out}: name a file that ends in .demo, as Unity and ML-Agents require.")
    if out.exists() and not options.force:
        raise InputError(f"{out} exists. Choose another name, or replace it with --force.")

    from mlrl.cli.playing.recording import record

    record(open_target(options), out, options.behavior)
    _describe(out, as_json=options.json)
    return 0


def _describe(path: Path, *, as_json: bool) -> None:
    from mlrl.demos import read_demo

    demo = read_demo(path)
    returns = demo.returns().tolist()
    mean = sum(returns) / len(returns) if returns and all(map(isfinite, returns)) else None
    transitions = int(demo.acted.sum())
    if as_json:
        print_json(
            {
                "behavior": demo.behavior,
                "observations": demo.stored_shapes,
                "continuous": demo.spec.actions.continuous,
                "branches": demo.spec.actions.branches,
                "records": len(demo),
                "transitions": transitions,
                "finished_episodes": len(returns),
                "mean_return": mean,
            }
        )
        return
    sensors = [f"{sensor} ({sensor.name})" if sensor.name else str(sensor) for sensor in demo.spec.sensors]
    rows = {
        "Behavior": demo.behavior,
        "Observations": ", ".join(sensors) or ("empty" if len(demo) else "unknown, with no records"),
        "Actions": demo.spec.actions,
        "Records": f"{len(demo):,}",
        "Transitions": f"{transitions:,}",
        "Finished episodes": f"{len(returns):,}"
        + ("" if mean is None else f", with a mean return of {mean:.5g}"),
    }
    for label, value in rows.items():
        print(f"{label:<19}{value}")


_ACTIONS = {"info": _info, "record": _record}
