"""Steps per second with `env.workers=auto` and `env.num_envs=auto`, against one process and one player.

    python benchmarks/speed/parallel.py [--only ROW...] [--scale 1]

PPO trains with the general recipe, without evaluation or MLflow. The players' rate includes the time in which
`auto` adds them. It needs an idle machine, takes about two minutes, and exits 1 if a target is missed.
"""

import argparse
import logging
import os
import sys
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from unity import write_player

from mlrl.config.compose import Request, compose
from mlrl.core.events import Event, Progressed, Stop
from mlrl.training.run import train
from mlrl.utils.imports import TRUSTED_VARIABLE

_COMMON = ("tuned=general", "tracking=none", "eval.interval=0", "trainer.max_steps=1e9", "seed=1")
_SLOW = "env=gym env.id=slow_games:SlowCartPole-v1"


@dataclass(frozen=True)
class Row:
    target: float
    key: str
    overrides: str
    seconds: tuple[float, float]
    """Of training with 1, and with `auto`."""


ROWS = {
    "cartpole": Row(0.95, "env.workers", "env=gym env.id=CartPole-v1", (5, 5)),
    "computing": Row(1.6, "env.workers", f"{_SLOW} env.kwargs.computing=0.001", (20, 20)),
    "waiting": Row(4, "env.workers", f"{_SLOW} env.kwargs.waiting=0.005", (7, 7)),
    "players": Row(4, "env.num_envs", "env=unity env.path=player.x86_64 env.no_graphics=true", (7, 30)),
}


def rate(overrides: str, seconds: float) -> float:
    rates = []

    def stop_in_time(event: Event) -> Stop | None:
        if isinstance(event, Progressed) and event.seconds >= seconds:
            rates.append(event.step / event.seconds)
            return Stop("measured", evaluate=False)
        return None

    train(compose(Request([*_COMMON, *overrides.split()]), quiet=True), [stop_in_time])
    return rates[0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the length of every run")
    options = parser.parse_args()
    choices = logging.StreamHandler(sys.stdout)
    choices.addFilter(lambda record: "(env.workers)" in record.msg or "env.num_envs=auto" in record.msg)
    logging.basicConfig(level=logging.INFO, format="  %(message)s", handlers=[choices])
    held = True
    with TemporaryDirectory() as folder, chdir(folder):
        _, variables = write_player(Path(folder), {"name": "3dball", "agents": 12, "pause": 0.01})
        os.environ.update(variables | {TRUSTED_VARIABLE: "slow_games"})
        rate(ROWS["cartpole"].overrides, 1)  # The first run of a process also loads libraries.
        for name in options.only:
            row = ROWS[name]
            one, auto = (
                rate(f"{row.overrides} {row.key}={value}", seconds * options.scale)
                for value, seconds in zip((1, "auto"), row.seconds, strict=True)
            )
            held &= (met := auto / one >= row.target)
            print(
                f"{name}: {one:,.0f} steps/s with {row.key}=1 and {auto:,.0f} with auto, {auto / one:.2f}x "
                f"against a target of {row.target}x{'' if met else ': MISSED'}",
                flush=True,
            )
    return int(not held)


if __name__ == "__main__":
    sys.exit(main())
