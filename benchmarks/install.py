"""Installs mlrl into fresh environments, from a wheel and a local git URL, and uses it in another folder.

    python benchmarks/install.py [wheel] [git] [lowest] [--torch torch==2.13.0] [--out outputs/install]

It installs the last commit. In each environment it runs the main job, two short trials of a shipped sweep
and `mlrl ui`, in a folder with a space in its name. Then it asks for each missing extra, and runs the command
that the error names. `lowest` installs the oldest version of each dependency that pyproject.toml allows, and
leaves out the extras. It needs Python 3.11, and `--torch torch==2.6.0` to cover torch too.

Finished steps are kept, so it goes on where it stopped. It exits 1 at the first step that fails. Linux and
macOS only.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

REPOSITORY = Path(__file__).resolve().parents[1]
WAYS = ("wheel", "git", "lowest")
LEAST_SCORE = 95
SWEEP = "sweep ppo env=3dball sweep.trials=2 sweep.trial_steps=4000 sweep.confirm_seeds=0"
TICTACTOE = "env=pettingzoo env.id=tictactoe_v3 trainer.max_steps=200 tracking=none"
CLUSTER = "-m seed=1,2 run.scheduler=tcp://127.0.0.1:8786"
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}


class Installation:
    def __init__(self, way: str, folder: Path, torch: str) -> None:
        self.way, self.folder, self.torch = way, folder, torch
        self.python, self.mlrl = folder / "env/bin/python", folder / "env/bin/mlrl"
        self.work = folder / "My Game"
        self.work.mkdir(parents=True, exist_ok=True)

    def run(self, *command: str | Path, status: int = 0) -> str:
        done = subprocess.run(command, cwd=self.work, env=ENVIRONMENT, capture_output=True, text=True)
        require(done.returncode == status, f"{shlex.join(map(str, command))}\n{done.stdout}{done.stderr}")
        return done.stdout + done.stderr

    def summary(self, run: str, *files: str) -> dict:
        for name in files:
            require((self.work / "outputs" / run / name).exists(), f"{run} left no {name}")
        return json.loads((self.work / "outputs" / run / "summary.json").read_bytes())

    def install(self) -> str:
        pip = (self.python, "-m", "pip")
        self.run(sys.executable, "-m", "venv", "--clear", self.folder / "env")
        source: str | Path = f"git+{REPOSITORY.as_uri()}"
        if self.way == "wheel":
            self.run(*pip, "wheel", "--no-deps", "--wheel-dir", self.folder, source)
            source = max(self.folder.glob("*.whl"), key=os.path.getmtime)
        self.run(*pip, "install", self.torch)
        self.run(*pip, "install", source, *(lowest_versions() if self.way == "lowest" else ()))
        home = self.run(self.python, "-c", "import mlrl; print(mlrl.__file__)").strip()
        require(Path(home).is_relative_to(self.folder), f"mlrl is imported from {home}")
        return self.run(self.mlrl, "--version").strip()

    def main_job(self) -> str:
        said = self.run(self.mlrl, "trainer=ppo", "env=3dball", "run.id=main", "run.force=true")
        summary = self.summary("main", "3DBall.onnx")
        score = summary["behaviors"]["3DBall"]["score"]
        require(score >= LEAST_SCORE and summary["mlflow_run_id"] and "warning" not in said.lower(), said)
        return f"score {score:.1f}, tracked in MLflow"

    def sweep(self) -> str:
        said = self.run(self.mlrl, *SWEEP.split(), "run.id=search", "run.force=true")
        trials = self.summary("search", "best.yaml", "report.html")["trials"]
        require(trials["complete"] + trials["pruned"] == 2 and not trials["failed"], said)
        return "2 trials, best.yaml and report.html"

    def ui(self) -> str:
        command = [self.mlrl, "ui", "--port", "0"]
        with subprocess.Popen(command, cwd=self.work, env=ENVIRONMENT, stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout
                link = server.stdout.readline().decode().rpartition(" ")[2]
                require(link.startswith("http"), "mlrl ui gave no link")
                home, fetch = f"http://{urlsplit(link).netloc}", build_opener(ProxyHandler({})).open
                run = self.summary("main")["mlflow_run_id"]
                require(b"<html" in fetch(home).read(), "mlrl ui has no page")
                files = fetch(f"{home}/ajax-api/2.0/mlflow/artifacts/list?run_id={run}").read()
                require(json.loads(files).get("files"), "mlrl ui shows no files of the main job")
            finally:
                server.terminate()
        strays = list(self.folder.glob("*%*"))
        require(not strays, f"{strays} were left behind")
        return "serves its page and the main job's files"

    def pettingzoo_extra(self) -> str:
        command = self.add_extra("pettingzoo", TICTACTOE)
        self.run(self.mlrl, *TICTACTOE.split())
        return command

    def dask_extra(self) -> str:
        command = self.add_extra("distributed", CLUSTER)
        self.run(self.python, "-c", "import distributed")
        return command

    def add_extra(self, package: str, needing: str) -> str:
        self.run(self.python, "-m", "pip", "uninstall", "--yes", package)  # A cut step may have left it.
        said = self.run(self.mlrl, *needing.split(), status=2)
        command = said.rpartition("Run: ")[2].strip()
        require(command.startswith(shlex.quote(str(self.python))), said)
        self.run(*shlex.split(command))
        return f"`{command}`"


def lowest_versions() -> list[str]:
    """Each dependency at its lower bound. `--torch` chooses torch."""
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    return [each.replace(">=", "==") for each in project["dependencies"] if not each.startswith("torch")]


def require(condition: object, failure: str) -> None:
    if not condition:
        sys.exit(f"failed: {failure}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("ways", nargs="*", metavar="WAY", default=WAYS)
    parser.add_argument("--torch", default="torch==2.13.0", help="a requirement or a file, installed first")
    parser.add_argument("--out", type=Path, default=Path("outputs/install"))
    options = parser.parse_args()
    if not set(options.ways) <= set(WAYS):
        parser.error(f"a way is one of: {', '.join(WAYS)}")
    print("| From | Step | Result |\n|---|---|---|", flush=True)
    for way in options.ways:
        fresh = Installation(way, options.out.resolve() / way, options.torch)
        extras = () if way == "lowest" else (fresh.pettingzoo_extra, fresh.dask_extra)
        for step in (fresh.install, fresh.main_job, fresh.sweep, fresh.ui, *extras):
            record = fresh.folder / f"{step.__name__}.txt"
            if not record.exists():
                record.write_text(step())
            print(f"| {way} | {record.stem.replace('_', ' ')} | {record.read_text()} |", flush=True)


if __name__ == "__main__":
    main()
