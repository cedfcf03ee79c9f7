"""Describe a .demo file, or record one from a trained policy."""

from collections.abc import Sequence
from math import isfinite
from pathlib import Path

from mlrl.cli.arguments import Parser, print_json


def main(arguments: Sequence[str]) -> int:
    parser = Parser(prog="mlrl demo", description=__doc__)
    parser.add_argument("action", choices=_ACTIONS, help="see `mlrl demo ACTION --help`")
    return _ACTIONS[parser.parse_args(arguments[:1]).action](arguments[1:])


def _info(arguments: Sequence[str]) -> int:
    parser = Parser(prog="mlrl demo info", description="Describe a .demo file, or a folder of them.")
    parser.add_argument("path", type=Path, metavar="FILE")
    parser.add_argument("--json", action="store_true", help="print only JSON")
    options = parser.parse_args(arguments)

    from mlrl.demos import read_demo

    demo = read_demo(options.path)
    returns = demo.returns().tolist()
    mean = sum(returns) / len(returns) if returns and all(map(isfinite, returns)) else None
    transitions = int(demo.acted.sum())
    if options.json:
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
        return 0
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
    return 0


_ACTIONS = {"info": _info}
