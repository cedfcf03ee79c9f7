"""A few of the kill benchmark's episodes. It checks each kill itself, and exits 1 at the first fault."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARK = Path(__file__).resolve().parents[2] / "benchmarks" / "kills.py"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark forks, and adopts orphans")
def test_runs_and_sweeps_survive_seeded_kills():
    subprocess.run([sys.executable, BENCHMARK, "ppo", "grid", "--kills=8", "--out=."], check=True)
    hits = {path.stem: json.loads(path.read_bytes()) for path in Path("seed-1").glob("*.json")}
    assert hits["0-ppo"] and hits["1-grid"] and sum(map(len, hits.values())) == 8
