"""Makes the saved runs that later releases must open: `python -m tests.formats.make`.

It makes the folder and the archive of today's format, if they are missing. Once a release has written that
format, leave them alone: raise the format's number, and make new ones beside them.
"""

import json
import shutil
import tarfile
import tempfile
from contextlib import chdir
from io import BytesIO
from pathlib import Path

from gymnasium.envs.classic_control import CartPoleEnv

from mlrl import Trainer
from mlrl.cli.main import main
from mlrl.runs import records
from mlrl.training.checkpoints import io

HERE = Path(__file__).resolve().parent
CURRENT = HERE / f"run-{records.FORMAT}-checkpoint-{io.FORMAT}"
ARCHIVE = CURRENT.with_suffix(".tar.xz")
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

_RUN = (
    f"{_TINY} eval.episodes=2 eval.max_steps=8 run.keep_checkpoints=1 trainer.max_steps=96 eval.interval=48"
)
_POLICY = f"{_RUN} trainer.buffer_size=40 trainer.num_epoch=1"
_REPLAY = (
    f"{_RUN} env.agents=2 trainer.buffer_size=64 trainer.buffer_init_steps=16 trainer.steps_per_update=16"
)
_LSTM = "network.memory.memory_size=4 network.memory.sequence_length=4"
_SIGNALS = " ".join(
    f"reward_signal.{name}.network={{hidden_units:4,num_layers:1,normalize:true}}"
    for name in ("curiosity", "rnd", "gail")
)
_SERIES = f"{_RUN} env=series env.path=series.csv trainer.sequence_length=4"
RUNS = {
    "self_play": f"{_POLICY} trainer=poca env=soccer env.agents=4 self_play=default self_play.save_steps=32"
    " self_play.swap_steps=16 self_play.team_change=64 self_play.opponents=[random] eval.opponents=[random]",
    "poca_lstm": f"{_POLICY} {_LSTM} trainer=poca env=dungeon env.agents=3",
    "lessons": f"{_POLICY} env=walljump env.agents=2 trainer.summary_freq=16"
    " --config-dir conf curriculum=quick",
    "lstm": f"{_POLICY} {_LSTM} env=hallway env.agents=2",
    "images": f"{_RUN} trainer=reinforce env=gridworld env.agents=2 trainer.baseline=false"
    " trainer.buffer_size=32",
    "attention": f"{_POLICY} env=sorter env.agents=2 trainer.shared_critic=true",
    "signals": f"{_POLICY} env=3dball env.agents=2 reward_signal=[extrinsic,curiosity,rnd,gail] {_SIGNALS}"
    " reward_signal.gail.demo_path=ball.demo reward_signal.gail.use_vail=true cloning.demo_path=ball.demo",
    "sac_normalized": f"{_REPLAY} trainer=sac env=3dball network.normalize=true",
    "sac_lstm": f"{_REPLAY} {_LSTM} trainer=sac env=pyramids",
    "dqn": f"{_REPLAY} trainer=dqn env=basic trainer.update_interval=16",
    "dqn_epsilon": f"{_REPLAY} trainer=dqn_simple env=basic trainer.update_interval=16"
    " trainer.exploration=epsilon",
    "c51": f"{_REPLAY} trainer=c51 env=basic trainer.update_interval=16 trainer.atoms=5",
    "reinforce": f"{_RUN} trainer=reinforce env=3dball_hard env.agents=2 trainer.buffer_size=32",
    "gym": f"{_RUN} trainer=reinforce_simple env=gym env.id=CartPole-v1 trainer.buffer_size=32",
    "bc": f"{_RUN} trainer=bc cloning.demo_path=ball.demo",
    "series": f"{_SERIES} trainer=sequence_simple",
    "buckets": f"{_SERIES} trainer=sequence env.buckets=4 trainer.embedding_size=2",
}
"""With the runs above, these hold every part that a checkpoint can have."""
MULTIRUN = f"-m {_PPO} env=basic run.id=multirun"
SWEEP = f"{COMMANDS['sweep']} run.id=confirmed sweep.finalists=1 sweep.confirm_seeds=1"
LEARN = (
    "learn old.yaml --run-id learnt --count-steps agent --set tracking=none --set env.eval_player=false"
    " --keep-checkpoints 1 --seed 1"
)
PROGRAM = f"{_POLICY} run.id=program"
PLAYER = "--env mlrl --env-args player env=basic env.agents=2"
_INPUTS = {
    "series.csv": "level\n" + "".join(f"{place * 7 % 11}\n" for place in range(200)),
    "conf/curriculum/quick.yaml": """\
big_wall_height:
  lessons:
    - {name: flat, value: 0, completion_criteria: {measure: progress, threshold: 0.3}}
    - {name: low, value: 1, completion_criteria: {measure: reward, threshold: 9, min_lesson_length: 1}}
    - {name: any, value: {sampler_type: uniform, sampler_parameters: {min_value: 1, max_value: 4}}}
""",
    # The second brain cannot be trained, which the run's config records.
    "old.yaml": """\
Basic: {trainer: ppo, batch_size: 16, buffer_size: 32, hidden_units: 4, max_steps: 96, summary_freq: 48}
Student: {trainer: online_bc}
""",
}


def run(line: str) -> None:
    if main(line.split()):
        raise SystemExit(f"failed: mlrl {line}")


def make_folder() -> None:
    Path("text.txt").write_text(TEXT)
    for name, command in COMMANDS.items():
        run(f"{command} run.id={name}")
    # This sweep does not need its trials' checkpoints, which are like any run's.
    for path in Path("outputs/sweep").glob("*/checkpoints"):
        shutil.rmtree(path)
    tidy()
    shutil.copytree("outputs", CURRENT)


def make_archive() -> None:
    """A whole working folder, inputs included. It is packed, as checkpoints repeat most of their bytes."""
    for name, text in _INPUTS.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    run(f"demo record {CURRENT / 'ppo'} --out ball.demo --episodes 4")
    for name, command in RUNS.items():
        run(f"{command} run.id={name}")
    run(f"{MULTIRUN} seed=1,2")
    run(SWEEP)
    run(f"{LEARN} {PLAYER}")
    with Trainer(PROGRAM.split(), env=CartPoleEnv, snapshot_steps=48) as trainer:
        trainer.train(60)  # It is closed between two summaries, with more steps to go.
    tidy()
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for path in sorted(filter(Path.is_file, Path().rglob("*"))):
            entry = tarfile.TarInfo(path.as_posix())  # With no owner and no time.
            entry.size = path.stat().st_size
            archive.addfile(entry, BytesIO(path.read_bytes()))


def tidy() -> None:
    """Remove what no command reads again, and what would describe this machine."""
    for pattern in (".*", "logs", "report.html", "Player-*.log", "timers.json", "events.out.*"):
        for path in list(Path().rglob(pattern)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    for marker in Path().rglob("run.json"):
        facts = json.loads(marker.read_bytes())
        if facts.get("versions", {}).pop("system", None):
            marker.write_text(json.dumps(facts, indent=2) + "\n")


if __name__ == "__main__":
    for path, make in ((CURRENT, make_folder), (ARCHIVE, make_archive)):
        if not path.exists():
            with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
                make()
