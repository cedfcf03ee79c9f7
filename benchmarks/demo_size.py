"""Measures the time and memory that a 100 MB recording takes to load.

python benchmarks/demo_size.py
"""

import time
import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.core.steps import Actions, Steps
from mlrl.demos import DemoWriter, load_experience

SIZE = 100_000_000
SENSORS = {
    "8 floats": Sensor((8,)),
    "172 floats": Sensor((172,)),
    "3x84x84 PNG of noise": Sensor((3, 84, 84), dtype="uint8"),
}


def write(path: Path, sensor: Sensor) -> None:
    """The same few records over and over, in a file that is then never closed."""
    rng, count = np.random.default_rng(0), 100
    obs = (rng.random((count, *sensor.shape)) * 256).astype(sensor.dtype)
    actions = Actions(rng.random((count, 2), np.float32), np.zeros((count, 0), np.int64))
    with path.open("w+b") as file:
        writer = DemoWriter(file, "Large", BehaviorSpec((sensor,), ActionSpec(2)))
        start = file.tell()
        writer.record(Steps.of(np.zeros(count), [obs], terminated=np.arange(count) == count - 1), actions)
        file.seek(start)
        records = file.read()
        file.write(records * (SIZE // len(records)))


def main() -> None:
    print("| Sensor | Records | CPU seconds | Loaded, MB | Peak, MB |\n|---|---|---|---|---|")
    for name, sensor in SENSORS.items():
        with TemporaryDirectory() as folder:
            write(path := Path(folder, "Large.demo"), sensor)
            start = time.process_time()
            records = len(load_experience(path))
            seconds = time.process_time() - start
            tracemalloc.start()
            columns = load_experience(path).state_dict()["columns"]
            _, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
        loaded = sum(column.nbytes for column in columns.values())
        print(f"| {name} | {records:,} | {seconds:.1f} | {loaded / 1e6:.0f} | {peak / 1e6:.0f} |")


if __name__ == "__main__":
    main()
