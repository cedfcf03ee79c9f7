"""Times the main job on five seeds, as a user runs it: a new process, with imports and tracking.

    python benchmarks/main_job.py [--against CHECKOUT] [--out outputs/main_job]

With --against, each seed also runs with the mlrl in that folder, just before, and the ratio is printed. Run
it on an idle machine. Seeds that are measured are kept. It exits 1 if a score or the memory misses.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

SEEDS = range(5)
LEAST_SCORE, MOST_MEGABYTES = 95, 1000
QUICK_COMMANDS = (["--help"], ["trainer=ppo", "env=3dball", "--cfg", "job"], ["trainer.lerning_rate=1"])


def measure(seed: int, root: Path, checkout: Path | None = None) -> dict[str, float]:
    """Memory is the peak of the resident sizes of the trainer and its helpers, added up."""
    job = [
        "trainer=ppo",
        "env=3dball",
        f"seed={seed}",
        f"run.root={root}",
        f"run.id=seed{seed}",
        "run.force=true",
    ]
    start, peak = time.perf_counter(), 0
    where = {"cwd": checkout, "env": os.environ | {"PYTHONPATH": str(checkout)}} if checkout else {}
    process = psutil.Popen([sys.executable, "-m", "mlrl", *job], stdout=subprocess.DEVNULL, **where)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.1)
    seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(process.returncode)
    if checkout:
        return {"seconds": seconds}
    summary = json.loads((root / f"seed{seed}" / "summary.json").read_bytes())
    model = root / f"seed{seed}" / "3DBall.onnx"
    command = [sys.executable, "-m", "mlrl", "eval", model, "--episodes", "500", "--json"]
    played = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return {
        "score": summary["behaviors"]["3DBall"]["score"],
        "onnx": played["behaviors"]["3DBall"]["mean"],
        "seconds": seconds,
        "megabytes": peak / 1e6,
        "evaluation": summary["time_split"]["evaluation"] / seconds,
    }


def answer_seconds(arguments: list[str]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "mlrl", *arguments], capture_output=True)
        times.append(time.perf_counter() - start)
    return median(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("outputs/main_job"))
    parser.add_argument("--against", type=Path, help="a checkout of another version")
    options = parser.parse_args()
    root, missed, ratios = options.out.absolute(), False, []
    if options.against:  # Otherwise its first run alone would read the libraries from the disk.
        measure(0, root / "against", options.against.absolute())
    print("| Seed | Score | ONNX file, 500 episodes | Seconds | Evaluation | MB |\n" + "|---" * 6 + "|")
    for seed in SEEDS:
        record = root / f"seed{seed}.json"
        if not record.exists():
            other = options.against and measure(seed, root / "against", options.against.absolute())
            record.write_text(json.dumps(measure(seed, root) | {"against": other and other["seconds"]}))
        row = json.loads(record.read_bytes())
        missed |= min(row["score"], row["onnx"]) < LEAST_SCORE or row["megabytes"] > MOST_MEGABYTES
        ratios += [row["seconds"] / row["against"]] if row["against"] else []
        cells = "{score:.1f} | {onnx:.1f} | {seconds:.1f} | {evaluation:.0%} | {megabytes:.0f}".format(**row)
        print(f"| {seed} | {cells} |", flush=True)
    if ratios:
        print(f"It takes {median(ratios):.0%} ({min(ratios):.0%} to {max(ratios):.0%}) of the other's time.")
    for arguments in QUICK_COMMANDS:
        print(f"mlrl {' '.join(arguments)} answers in {answer_seconds(arguments):.2f} s.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
