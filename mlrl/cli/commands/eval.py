"""Score or watch a run, or any ONNX model in Unity's format."""

import argparse
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

from mlrl.cli.playing.arguments import add_target_arguments, open_target
from mlrl.core.events import info_note
from mlrl.utils.arguments import Parser, print_json

if TYPE_CHECKING:
    from mlrl.training.evaluation.target import EvalTarget

_PROGRESS_SECONDS = 5


def main(arguments: Sequence[str]) -> int:
    parser = Parser(
        prog="mlrl eval",
        description=__doc__,
        epilog="example: mlrl eval 3DBall.onnx env=3dball eval.parameters.gravity=15 --episodes 100",
    )
    add_target_arguments(parser)
    add = parser.add_argument
    add("--policy", choices=["best", "last"], help="of a run (default: the one that it exports)")
    add("--video", type=Path, metavar="FILE", help="record the first agent, as .gif, .webp or .mp4")
    add("--watch", action="store_true", help="play in the game's window at normal speed, until Ctrl-C")
    add("--json", action="store_true", help="print only JSON")
    options = parser.parse_intermixed_args(arguments)
    if options.watch and (options.video or options.json):
        parser.error(f"--watch cannot be combined with {'--video' if options.video else '--json'}")
    return _watch(options) if options.watch else _score(options)


def _watch(options: argparse.Namespace) -> int:
    from mlrl.cli.playing.watching import watch

    typed = [word.lstrip("+").partition("=")[0] for word in options.overrides]
    watch(open_target(options, options.policy), typed, options.episodes)
    return 0


def _score(options: argparse.Namespace) -> int:
    from mlrl.cli.playing.video import Video
    from mlrl.training.evaluation.episodes import play_episodes
    from mlrl.training.evaluation.matches import play_matches
    from mlrl.training.rollout.actors import load_opponents

    video = options.video and Video(options.video)
    target = open_target(options, options.policy)
    settings = target.settings
    if settings.sequence and not video:
        return _report_held_out(target, options.json)
    opponents = load_opponents("eval.opponents", target.opponents, settings.run.root)
    with target.open_game("eval command") as (game, mapping), ExitStack() as stack:
        game.environment.scoring = True
        capture = stack.enter_context(video.recording(game.environment)) if video else None
        game = replace(game, on_frame=_Progress(capture))
        rivals = list(opponents.values())
        scores = (play_matches(game, mapping, rivals) if rivals else play_episodes(game, mapping)).scores

    deterministic = settings.deterministic_evaluation
    if options.json:
        print_json(
            {"behaviors": {name: asdict(s) for name, s in scores.items()}, "deterministic": deterministic}
        )
        return 0
    for name, score in scores.items():
        cut = f", {score.cut} of them cut by eval.max_steps" if score.cut else ""
        error = score.std / max(score.episodes - 1, 1) ** 0.5
        kind = "win rate " if opponents else ""
        unit = f"games against {', '.join(opponents)}" if opponents else "episodes"
        print(
            f"{name}: {kind}{score.mean:.4g} (sd {score.std:.2g}, standard error {error:.2g}) over "
            f"{score.episodes} {unit} with {'deterministic' if deterministic else 'sampled'} actions{cut}"
        )
        if score.info:
            print(f"  {info_note(score.info)}")
    if video:
        print(f"Video: {options.video}")
    return 0


class _Progress:
    """Called at every game step. It shows that a long evaluation is running, and takes a video's pictures."""

    def __init__(self, capture: Callable[[], None] | None) -> None:
        self._capture = capture
        self._steps, self._shown = 0, monotonic()

    def __call__(self) -> None:
        self._steps += 1
        if self._capture:
            self._capture()
        if monotonic() - self._shown >= _PROGRESS_SECONDS:
            self._shown = monotonic()
            print(f"Evaluating, {self._steps:,} game steps so far", file=sys.stderr, flush=True)


def _report_held_out(target: "EvalTarget", as_json: bool) -> int:
    from mlrl.sequences.evaluator import score_saved_run

    name, score = target.settings.env.name, score_saved_run(target)
    if as_json:
        print_json({"behaviors": {name: asdict(score)}})
    else:
        print(f"{name}: {score.held_out} over {score.episodes:,} items")
    return 0
