"""Trains by self-play with the tuned settings, and plays the final models against fixed opponents.

    python benchmarks/self_play.py [soccer] [tictactoe] [--seeds 1 2 3] [--out outputs/self_play]

Runs that have finished are kept, so it goes on where it stopped. It exits 1 if a mark is missed.
"""

import argparse
import logging
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pettingzoo
from resumable import trained, untracked

from mlrl.config.settings import JobSettings
from mlrl.training.checkpoints.io import Checkpoints
from mlrl.training.evaluation.episodes import EvalGame
from mlrl.training.evaluation.matches import play_matches
from mlrl.training.rollout.actors import RANDOM, fixed_mapping, load_opponents, load_policy

GAMES = 2000
MATCH_SEED = 9000


def training(*overrides: str) -> JobSettings:
    """The first checkpoint is taken a tenth of the way in."""
    settings = untracked(*overrides, "run.keep_checkpoints=0", "eval.interval=0")
    return replace(settings, run=replace(settings.run, checkpoint_interval=settings.trainer.max_steps // 10))


def soccer(root: Path, seed: int) -> bool:
    settings = training("trainer=poca", "env=soccer", f"seed={seed}")
    folder = trained(settings, root / f"soccer-{seed}")
    settings = replace(settings, eval=replace(settings.eval, episodes=GAMES))
    early, passed = str(Checkpoints(folder.checkpoints).paths()[0]), True
    with replace(settings.env, agents=2 * GAMES).build(MATCH_SEED) as game:
        terms = EvalGame(game, settings, MATCH_SEED)
        final = fixed_mapping(load_policy(str(folder.path)), game, MATCH_SEED, False)
        for title, opponent, mark in (("its early self", early, 0.8), ("random play", RANDOM, 0.9)):
            score = play_matches(terms, final, [load_opponents("", [opponent], str(root))[opponent]]).scores[
                "Soccer"
            ]
            # A game counts 0, 0.5 or 1, so the mean and the spread give each result's share.
            drawn = max(4 * (score.mean * (1 - score.mean) - score.std**2), 0)
            won = (score.mean - drawn / 2) / (1 - drawn)
            print(f"soccer, seed {seed}, against {title}: wins {won:.1%} of decided games, draws {drawn:.1%}")
            passed &= won >= mark
    return passed


def tictactoe(root: Path, seed: int) -> bool:
    """The exported model samples its moves in PettingZoo's own loop, going first in half of the games."""
    settings = training("env=pettingzoo", "env.id=tictactoe_v3", f"seed={seed}")
    folder = trained(settings, root / f"tictactoe-{seed}")
    onnxruntime.set_seed(MATCH_SEED)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession(folder.model("tictactoe_v3"), options)
    game, rng = pettingzoo.make("aec", "classic/tictactoe-v3"), np.random.default_rng(MATCH_SEED)
    results, illegal = Counter(), 0
    for number in range(GAMES):
        game.reset()
        own = game.possible_agents[number % 2]
        for agent in game.agent_iter():
            seen, reward, terminated, truncated, _ = game.last()
            move, mask = None, seen["action_mask"]
            if terminated or truncated:
                results[reward] += agent == own
            elif agent == own:
                inputs = {"obs_0": seen["observation"], "action_masks": mask}
                batch = {name: np.float32(value).reshape(1, -1) for name, value in inputs.items()}
                move = int(model.run(["discrete_actions"], batch)[0].item())
                illegal += not mask[move]
            else:
                move = rng.choice(np.flatnonzero(mask))
            game.step(move)
    shares = ", ".join(
        f"{word} {results[1 - n] / GAMES:.1%}" for n, word in enumerate(["wins", "draws", "loses"])
    )
    print(f"tic-tac-toe, seed {seed}, against random play: {shares}; {illegal} illegal moves")
    return results[-1] < 0.05 * GAMES and not illegal


def main() -> int:
    games = {"soccer": soccer, "tictactoe": tictactoe}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("games", nargs="*", metavar="GAME", help="soccer or tictactoe (default: both)")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--out", type=Path, default=Path("outputs/self_play"))
    options = parser.parse_args()
    if set(options.games) - set(games):
        parser.error("choose from: soccer, tictactoe")
    logging.getLogger("mlrl").setLevel(logging.WARNING)
    passed = [games[name](options.out, seed) for name in options.games or games for seed in options.seeds]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
