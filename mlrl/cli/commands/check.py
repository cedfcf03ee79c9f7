"""Check that Unity will load an ONNX model, and that it fits an agent."""

import argparse
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.utils.arguments import Parser, count, count_or_zero, print_json

_EXAMPLE = "--observations 8 3x84x84 --continuous 2 --branches 3 3"


def main(arguments: Sequence[str]) -> int:
    options = _parse(arguments)

    from mlrl.cli.playing.behavior_specs import agent_of_demo, agent_of_game
    from mlrl.export.check import check_model
    from mlrl.export.check.package import Package, valid_version
    from mlrl.export.loading import load_model

    Package.parse(options.unity_package)  # Refuse a bad version before a game starts.
    model = load_model(options.model)
    package = options.unity_package
    if options.overrides:
        spec, reported = agent_of_game(options.overrides, options.behavior, options.model.stem)
        package = package or valid_version(reported)
    elif options.demo:
        spec = agent_of_demo(options.demo)
    else:
        actions = ActionSpec(options.continuous or 0, tuple(options.branches or ()))
        spec = BehaviorSpec(tuple(options.observations), actions)
    problems = check_model(model, spec, unity_package=package, deterministic=options.deterministic)

    if options.json:
        problems_data = [asdict(problem) for problem in problems]
        print_json({"ok": not problems, "problems": problems_data, "unity_package": package})
    else:
        print(f"Model:  {options.model}\nAgent:  {spec}\nUnity:  {Package.parse(package)}\n")
        for problem in problems:
            print(f"{problem.severity} {problem}\n")
        print(f"{len(problems) or 'No'} problem{'' if len(problems) == 1 else 's'} found.")
    return 1 if problems else 0


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = Parser(
        prog="mlrl check",
        usage="%(prog)s MODEL.onnx (--observations SHAPE ... | --demo FILE | OVERRIDES) [options]",
        description=f"{__doc__} Exits with 1 when it finds a problem.",
        epilog=f"example: mlrl check Walker.onnx {_EXAMPLE}",
    )
    parser.add_argument("model", type=Path, metavar="MODEL.onnx")
    agent = parser.add_argument_group("the agent, from its sizes, a recording or a running game")
    agent.add_argument(
        "--observations",
        nargs="+",
        type=_sensor,
        metavar="SHAPE",
        help="each sensor in Unity's order: a vector's length, ENTITIESxFEATURES or CHANNELSxHEIGHTxWIDTH",
    )
    agent.add_argument("--continuous", type=count_or_zero, metavar="N", help="how many continuous actions")
    agent.add_argument("--branches", nargs="+", type=count, metavar="N", help="each discrete branch's size")
    agent.add_argument("--demo", type=Path, metavar="FILE", help="a .demo file recorded from the agent")
    agent.add_argument(
        "overrides", nargs="*", metavar="OVERRIDES", help="an environment, such as env=unity env.path=Game"
    )
    agent.add_argument("--behavior", metavar="NAME", help="which of the environment's behaviors")
    parser.add_argument(
        "--unity-package",
        metavar="VERSION",
        help="the version of com.unity.ml-agents (default: the running game's, else 3.0.0 or later)",
    )
    parser.add_argument("--deterministic", action="store_true", help="Deterministic Inference is ticked")
    parser.add_argument("--json", action="store_true", help="print only JSON")
    options = parser.parse_intermixed_args(arguments)

    for override in options.overrides:
        if "=" not in override:
            parser.error(
                f"'{override}' is not an override such as env=3dball. One model is checked at a time"
            )
    sizes = options.observations or options.branches or options.continuous is not None
    if sum(map(bool, (sizes, options.demo, options.overrides))) != 1:
        parser.error(f"describe the agent in one way: as in `{_EXAMPLE}`, with --demo FILE, or with env=NAME")
    if sizes and not options.observations:
        parser.error("give the agent's sensors too, as in --observations 8 3x84x84")
    if options.behavior and not options.overrides:
        parser.error("--behavior picks among an environment's behaviors, so it needs env=NAME")
    return options


def _sensor(text: str) -> Sensor:
    sizes = text.lower().split("x")
    if len(sizes) > 3 or not all(size.isdecimal() and int(size) for size in sizes):
        raise argparse.ArgumentTypeError(f"'{text}' is not a shape such as 8, 20x6 or 3x84x84")
    return Sensor(tuple(map(int, sizes)))
