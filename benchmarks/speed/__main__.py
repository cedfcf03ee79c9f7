"""Times mlrl against ML-Agents and Stable-Baselines3 on the same work. Linux only.

    python benchmarks/speed CONFIGS [--only ROW...] [--repeats 3] [--out outputs/speed]

CONFIGS is the `config` folder of ML-Agents' repository. It needs micromamba, `unshare` and `ip`, and an idle
machine. Finished runs are kept, so it goes on where it stopped. It exits 1 if a target is missed.
"""

import argparse
import json
import shutil
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from statistics import fmean, median
from typing import Any

from peers import install
from scaling import endurance, scaling
from works import ROWS

import mlrl
from mlrl.utils.files import write_json

CHECKS = {"scaling": scaling, "endurance": endurance}
MOST_IMAGE_MEMORY = 0.4
Results = Sequence[Mapping[str, Any]]


@cache
def source() -> str:
    files = sorted(Path(mlrl.__file__).parent.rglob("*.py"))
    return sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def measured(work: Any, peer: Path | None, configs: Path, folder: Path, seed: int) -> Mapping[str, Any]:
    """A result is kept until the work changes, or for mlrl its code."""
    record, terms = folder / "result.json", [repr(work), None if peer else source()]
    if not record.exists() or json.loads(record.read_text())["terms"] != terms:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        write_json(record, result := work.measure(peer, configs, folder, seed) | {"terms": terms})
        print(f"  {folder.name}: {pace(result)}", flush=True)
    return json.loads(record.read_text())


def pace(result: Mapping[str, Any]) -> str:
    if "step" not in result:
        return f"{result['rate']:,.0f} steps/s, {result['minibatches']:,} minibatches"
    if not result["step"]:
        return f"not there after {result['seconds']:.1f} s"
    return f"{1 / result['rate']:.1f} s, at step {result['step']:,}"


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
    if not (equal := name == "race" or all(abs(share - 1) < 0.05 for share in shares)):
        print(f"{name}: the two sides took different numbers of minibatches.")
    held = equal and median(ratios) >= target and (name != "image" or memory < MOST_IMAGE_MEMORY)
    print(
        f"{name}: {median(ratios):.1f}x ({min(ratios):.1f} to {max(ratios):.1f}) against a target of "
        f"{target}x, in {memory:.0%} of the memory{'' if held else ': MISSED'}",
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
    parser.add_argument("--out", type=Path, default=Path("outputs", "speed"))
    options = parser.parse_args()
    out, configs = options.out.absolute(), options.configs
    if not (configs / "ppo" / "3DBall.yaml").exists():
        parser.error(f"{configs} has no ppo/3DBall.yaml")
    rows = [name for name in options.only if name in ROWS]
    peers = {name: install("sb3" if name.startswith("sb3") else "mlagents", out / "peers") for name in rows}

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
