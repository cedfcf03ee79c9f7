"""Times the main job on five seeds, as a user runs it: a new process, with imports and tracking.

    python benchmarks/main_job.py [--out outputs/main_job]

Run it on an idle machine. Seeds that are measured are kept. It exits 1 if a score or the memory misses.
"""

import argparse
import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

SEEDS = range(5)
LEAST_SCORE, MOST_MEGABYTES = 95, 1000


def measure(seed: int, root: Path) -> dict[str, float]:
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
    process = psutil.Popen([sys.executable, "-m", "mlrl", *job], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.1)
    seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(process.returncode)
    summary = json.loads((root / f"seed{seed}" / "summary.json").read_bytes())
    model = root / f"seed{seed}" / "3DBall.onnx"
    command = [sys.executable, "-m", "mlrl", "eval", model, "--episodes", "500", "--json"]
    played = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return {
        "score": summary["behaviors"]["3DBall"]["score"],
        "onnx": played["behaviors"]["3DBall"]["mean"],
        "seconds": seconds,
        "megabytes": peak / 1e6,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("outputs/main_job"))
    root = parser.parse_args().out
    print("| Seed | Score | ONNX file, 500 episodes | Seconds | MB |\n|---|---|---|---|---|", flush=True)
    missed = False
    for seed in SEEDS:
        record = root / f"seed{seed}.json"
        if not record.exists():
            record.write_text(json.dumps(measure(seed, root)))
        row = json.loads(record.read_bytes())
        missed |= min(row["score"], row["onnx"]) < LEAST_SCORE or row["megabytes"] > MOST_MEGABYTES
        print(
            "| {} | {score:.1f} | {onnx:.1f} | {seconds:.1f} | {megabytes:.0f} |".format(seed, **row),
            flush=True,
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
