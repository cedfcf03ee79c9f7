"""Draws the README's picture: the 3dball agent before and after training, beside its learning curve.

    python benchmarks/readme_picture.py [--out outputs/readme_picture] [--picture docs/images/learning.gif]

It trains the README's run with regular evaluations, and films two policies with `mlrl eval`.
"""

import argparse
import json
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from PIL import Image, ImageSequence

FRAMES, MILLISECONDS = 80, 100
"""Eight seconds in real time, at one frame for each decision."""


def mlrl(*words: object) -> None:
    subprocess.run([sys.executable, "-m", "mlrl", *map(str, words)], check=True)


def train(folder: Path, *overrides: str) -> Path:
    if not (folder / "summary.json").exists():
        where = f"run.root={folder.parent}", f"run.id={folder.name}"
        mlrl("trainer=ppo", "env=3dball", "tracking=none", *where, *overrides)
    return folder


def film(run: Path) -> list[Image.Image]:
    """One episode after another, on seeds from 1 up, until there are enough frames."""
    video, seeds = run.with_suffix(".gif"), count(1)
    frames: list[Image.Image] = []
    while len(frames) < FRAMES:
        mlrl("eval", run / "3DBall.onnx", f"seed={next(seeds)}", "--episodes", 1, "--video", video)
        with Image.open(video) as animation:
            for frame in ImageSequence.Iterator(animation):  # A GIF stores equal frames as one longer frame.
                frames += [frame.convert("RGB")] * (frame.info["duration"] // MILLISECONDS)
    return frames[:FRAMES]


def learning_curve(run: Path) -> list[tuple[int, float]]:
    lines = map(json.loads, (run / "metrics.jsonl").read_text("utf-8").splitlines())
    name = "Evaluation/Score"
    return [(line["step"], line["metrics"][name]) for line in lines if name in line["metrics"]]


def draw(untrained: Path, trained: Path, picture: Path) -> None:
    steps, scores = zip(*learning_curve(trained), strict=True)
    figure = Figure((8.8, 2.6), dpi=100, layout="constrained")
    canvas = FigureCanvasAgg(figure)
    before, chart, after = figure.subplots(1, 3, width_ratios=(1, 1.45, 1))
    chart.plot(steps, scores, "o-", color="#1d4ed8", markersize=4)
    chart.set(title="PPO on 3dball", xlabel="Agent steps", ylabel="Evaluation score", xlim=0, ylim=(0, 105))
    chart.xaxis.set_major_formatter(EngFormatter(sep=""))
    chart.spines[["top", "right"]].set_visible(False)
    films, screens = [film(untrained), film(trained)], []
    for axes, title, frames in zip(
        (before, after), ("Before training", "After training"), films, strict=True
    ):
        axes.set_title(title)
        axes.set_axis_off()
        screens.append(axes.imshow(frames[0]))

    pictures = []
    for frames in zip(*films, strict=True):
        for screen, frame in zip(screens, frames, strict=True):
            screen.set_data(frame)
        canvas.draw()
        figure.set_layout_engine("none")
        pictures.append(Image.fromarray(np.array(canvas.buffer_rgba())[..., :3]))
    palette = pictures[0].quantize(64)
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in pictures)
    first.save(picture, save_all=True, append_images=rest, duration=MILLISECONDS, loop=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("outputs/readme_picture"))
    parser.add_argument("--picture", type=Path, default=Path("docs/images/learning.gif"))
    options = parser.parse_args()
    untrained = train(options.out / "untrained", "trainer.max_steps=0")
    trained = train(options.out / "trained", "eval.interval=8192")
    draw(untrained, trained, options.picture)


if __name__ == "__main__":
    main()
