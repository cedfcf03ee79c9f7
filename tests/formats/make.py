"""Makes the saved runs that later releases must open: `python -m tests.formats.make`.

It replaces the folder of today's format. Once a release has written that format, leave its folder alone:
raise the format's number, and make a new folder beside it.
"""

import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

from mlrl.cli.main import main
from mlrl.training import checkpoints, folder

HERE = Path(__file__).resolve().parent
CURRENT = HERE / f"run-{folder.FORMAT}-checkpoint-{checkpoints.FORMAT}"
TEXT = "the quick brown fox jumps over the lazy dog. " * 8

_TINY = "tracking=none tuned=none network.hidden_units=4 network.num_layers=1 trainer.batch_size=16"
_GAME = "env.agents=2 eval.episodes=2 eval.max_steps=20 trainer.max_steps=96 trainer.summary_freq=48"
_PPO = f"{_TINY} {_GAME} trainer.buffer_size=32 trainer.num_epoch=1 run.keep_checkpoints=1"
COMMANDS = {
    "ppo": f"{_PPO} env=3dball curriculum=3dball_gravity network.normalize=true",
    "sac": f"{_TINY} {_GAME} trainer=sac env=3dball trainer.buffer_size=64 trainer.steps_per_update=16"
    " run.keep_checkpoints=1",
    "text": f"{_TINY} trainer=sequence env=text env.path=text.txt trainer.max_steps=64 run.keep_checkpoints=1"
    " network.memory.memory_size=4 network.memory.sequence_length=4",
    "sweep": f"sweep {_PPO} env=basic trainer.learning_rate=interval(1e-4,1e-2) sweep.trials=2"
    " sweep.confirm_seeds=0 sweep.pruner=none",
}
_LEFT_OUT = shutil.ignore_patterns(".*", "logs", "report.html")


def make() -> None:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        Path("text.txt").write_text(TEXT)
        for name, command in COMMANDS.items():
            if main([*command.split(), f"run.id={name}"]):
                raise SystemExit(f"{name} failed")
        # This sweep does not need its trials' checkpoints, which are like any run's.
        for path in Path("outputs/sweep").glob("*/checkpoints"):
            shutil.rmtree(path)
        for marker in Path("outputs").rglob("run.json"):
            run = folder.RunFolder(marker.parent)
            facts = run.facts()
            facts.get("versions", {}).pop("system", None)  # It would describe this machine.
            run.mark(**facts)
        shutil.rmtree(CURRENT, ignore_errors=True)
        shutil.copytree("outputs", CURRENT, ignore=_LEFT_OUT)


if __name__ == "__main__":
    make()
