"""Times mlrl against ML-Agents and Stable-Baselines3 on the same work. Linux only.

    python benchmarks/speed CONFIGS [--only ROW...] [--repeats 3] [--out outputs/speed]

CONFIGS is the `config` folder of ML-Agents' repository. A peer that is not given is installed with
micromamba. It needs `unshare`, `ip` and an idle machine.
Finished runs are kept, so it goes on where it stopped. It exits 1 if a target is missed.
"""

import argparse
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

from peers import programs
from records import kept
from scaling import endurance, evaluation, scaling
from works import ROWS

CHECKS = {"scaling": scaling, "endurance": endurance, "evaluation": evaluation}
Results = Sequence[Mapping[str, Any]]


def measured(work: Any, peer: Path | None, configs: Path, folder: Path, seed: int) -> Mapping[str, Any]:
    return kept(work, not peer, folder, lambda: work.measure(peer, configs, folder, seed), pace)


def pace(result: Mapping[str, Any]) -> str:
    return f"{result['rate']:,.0f} steps/s, {result['minibatches']:,} minibatches"


def describe(side: str, results: Results) -> str:
    middle = sorted(results, key=lambda result: result["rate"])[len(results) // 2]
    total = sum(middle["split"].values())
    split = ", ".join(f"{part} {seconds / total:.0%}" for part, seconds in middle["split"].items())
    busy = f"; the player is busy {fmean(r['player'] for r in results):.0%}" if "player" in middle else ""
    return f"  {side}: {pace(middle)}; {max(r['peak'] for r in results):,.0f} MB; {split}{busy}"


def report(name: str, target: float, theirs: Results, ours: Results) -> bool:
    ratios = [own["rate"] / other["rate"] for own, other in zip(ours, theirs, strict=True)]
    memory = max(result["peak"] for result in ours) / max(result["peak"] for result in theirs)
    # The two differ a little in when they start to update, and in what they do with a remainder.
    shares = [own["minibatches"] / other["minibatches"] for own, other in zip(ours, theirs, strict=True)]
    if not (equal := all(abs(share - 1) < 0.05 for share in shares)):
        print(f"{name}: the two sides took different numbers of minibatches.")
    held = equal and median(ratios) >= target
    whole = ""
    if "process_seconds" in ours[0]:
        pairs = zip(ours, theirs, strict=True)
        whole = f", {median(b['process_seconds'] / a['process_seconds'] for a, b in pairs):.1f}x as a process"
    print(
        f"{name}: {median(ratios):.1f}x ({min(ratios):.1f} to {max(ratios):.1f}) against a target of "
        f"{target}x{whole}, in {memory:.0%} of the memory{'' if held else ': MISSED'}",
        describe("peer", theirs),
        describe("mlrl", ours),
        sep="\n",
    )
    return held


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("configs", type=Path)
    parser.add_argument("--only", nargs="+", choices=[*ROWS, *CHECKS], default=[*ROWS, *CHECKS])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer", type=Path, help="an environment that has ML-Agents")
    parser.add_argument("--sb3", type=Path, help="an environment that has Stable-Baselines3")
    parser.add_argument("--out", type=Path, default=Path("outputs", "speed"))
    options = parser.parse_args()
    out, configs = options.out.absolute(), options.configs
    if not (configs / "ppo" / "3DBall.yaml").exists():
        parser.error(f"{configs} has no ppo/3DBall.yaml")
    rows = [name for name in options.only if name in ROWS]
    kinds = {name: ("sb3", options.sb3) if "sb3" in name else ("mlagents", options.peer) for name in rows}
    peers = {name: programs(*kind, out / "peers") for name, kind in kinds.items()}

    results: dict[tuple[str, str], list[Mapping[str, Any]]] = {}
    for seed in range(1, options.repeats + 1):
        for name in rows:
            for side, peer in (("peer", peers[name]), ("mlrl", None)):
                result = measured(ROWS[name][1], peer, configs, out / f"{name}-{side}-{seed}", seed)
                results.setdefault((name, side), []).append(result)
    held = [report(name, ROWS[name][0], results[name, "peer"], results[name, "mlrl"]) for name in rows]
    for name in filter(CHECKS.__contains__, options.only):
        held.append(CHECKS[name](lambda label, work: measured(work, None, configs, out / label, 1)))
    return int(not all(held))


if __name__ == "__main__":
    sys.exit(main())
