"""The CPU time of listing 1,000 runs, fingerprinting a 4 GB build, and logging a model to MLflow."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import chdir, contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from mlrl.envs.unity.transport.fingerprint import fingerprint
from mlrl.runs.folder import RunFolder
from mlrl.tracking.models import log_models
from mlrl.tracking.store import Store

MB = 1 << 20
BUILD = {
    "Game.exe": 1,
    "GameAssembly.dll": 80,
    "Game_Data/level0": 20,
    "Game_Data/sharedassets0.assets": 300,
    "Game_Data/sharedassets0.assets.resS": 3700,
}


@contextmanager
def timed(title, repeats=1):
    started = time.process_time() + sum(os.times()[2:4])
    yield
    print(f"{title}: {(time.process_time() + sum(os.times()[2:4]) - started) / repeats:.2f} s")


def listing(run):
    """Each copy has its own id, seed and learning rate."""
    config = run.config()
    for number in range(1000):
        copy = RunFolder(Path("many", f"run-{number}"))
        shutil.copytree(run.path, copy.path, copy_function=os.link)
        config["run"]["id"], config["seed"] = copy.path.name, number
        config["trainer"]["learning_rate"] = 1e-6 * (number + 1)
        copy.write_config(config)
    for words in ("", "learning_rate<5e-4 --sort score --json"):
        with timed(f"mlrl runs many {words}"):
            command = [sys.executable, "-m", "mlrl", "runs", "many", *words.split()]
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


def build():
    Path("Game_Data").mkdir()
    for name, size in BUILD.items():
        Path(name).touch()
        os.truncate(name, size * MB)
    for title in ("Fingerprint", "Fingerprint again"):
        with timed(title):
            fingerprint(Path("Game.exe"))


def model(run):
    store = Store(Path("outputs"))
    experiment = store.experiment_id("mlrl")
    with timed("Import ONNX Runtime"):
        import_module("onnxruntime")
    for title, repeats in (("Log the first model", 1), ("Log each later model", 10)):
        records = [store.client.create_run(experiment) for _ in range(repeats)]
        with timed(title, repeats):
            for record in records:
                log_models(store.client, record, run, run.summary())


if __name__ == "__main__":
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        words = ["env=3dball", "trainer.max_steps=5000", "tracking=none", "run.id=run"]
        subprocess.run([sys.executable, "-m", "mlrl", *words], check=True)
        trained = RunFolder(Path("outputs/run"))
        listing(trained)
        build()
        model(trained)
