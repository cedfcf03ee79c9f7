"""A damaged config of any dialect gives settings, or an `InputError`, and nothing else."""

import json
import random
import shutil
import traceback
from pathlib import Path

import pytest
import yaml

from mlrl.config.compose import Request, compose
from mlrl.config.settings import JobSettings
from mlrl.core.errors import InputError
from mlrl.core.settings import as_data, parse
from mlrl.mlagents.config import load
from mlrl.mlagents.learn.launch import with_local_paths
from mlrl.mlagents.translation import to_mlrl
from mlrl.report.comparison.compare import compare
from mlrl.report.comparison.json_output import as_json
from mlrl.report.scores import Measure
from mlrl.runs.folder import RunFolder, config_yaml
from mlrl.search.sweep.plan import make_plan
from tests.formats.make import CURRENT
from tests.support.fuzz import SCALE, mistyped, mutated

pytestmark = pytest.mark.slow

TODAY = """
default_settings: {max_steps: 5.0e5, hyperparameters: {batch_size: 64}}
behaviors:
  A:
    trainer_type: sac
    hyperparameters: {steps_per_update: 2}
    network_settings: {memory: {sequence_length: 8}}
    reward_signals: {extrinsic: {gamma: 0.9}, gail: {demo_path: a.demo, encoding_size: 8}}
    behavioral_cloning: {demo_path: a.demo}
    self_play: {save_steps: 5}
    init_path: a.pt
environment_parameters:
  mass: {sampler_type: multirangeuniform, sampler_parameters: {intervals: [[1, 2]], seed: 1}}
  wall:
    curriculum:
      - {name: low, value: 1, completion_criteria: {behavior: A, measure: progress, threshold: 0.5}}
      - {name: high, value: {sampler_type: gaussian, sampler_parameters: {mean: 2}}}
env_settings: {env_path: Game, env_args: [a], base_port: 6000, seed: 1}
engine_settings: {time_scale: 5}
checkpoint_settings: {run_id: a, initialize_from: b}
torch_settings: {device: cpu}
"""
FLAT = """
default: {trainer: ppo, gamma: 0.9, use_curiosity: true, use_recurrent: true, summary_freq: 1000}
A: {trainer: sac, num_update: 2, reward_signals: {extrinsic: {strength: 1}}, pretraining: {demo_path: a}}
B: A
C: {trainer: offline_bc, demo_path: a.demo, self_play: {play_against_current_self_ratio: 0.5}}
"""
CURRICULUM = "A: {measure: reward, thresholds: [1], min_lesson_length: 5, parameters: {wall: [1, 2]}}"
SAMPLERS = "{resampling-interval: 5, mass: {sampler-type: multirange_uniform, intervals: [[1, 2]]}}"
BETWEEN = (
    f"behaviors: {{A: {{max_steps: 9}}}}\ncurriculum: {{{CURRICULUM}}}\nparameter_randomization: {SAMPLERS}"
)
HYDRA = """
defaults: [{env: basic}, {trainer: sac}, _self_]
seed: 2
run: {id: "seed-${seed}", root: here}
behaviors: {Basic: {network: {memory: {memory_size: 8}}}}
reward_signal: {rnd: {strength: 0.1}}
"""
TUNED = "{trainer: {beta: 0.1}, if_used: {self_play: {window: 3}, reward_signal.rnd: {strength: 1}}}"
SWEEP = """
overrides: [env=basic, tuned=none]
space:
  trainer: [ppo]
  trainer=ppo: {trainer.num_epoch: "int(interval(1, 3))"}
trials: 4
objective: [score, seconds]
"""
OVERRIDES = [
    "reward_signal=[extrinsic,rnd]",
    "+curriculum.mass={sampler_type:uniform,sampler_parameters:{max_value:2}}",
    "~trainer.beta",
    "behaviors.3DBall.network=lstm",
    "run.root=a/${seed}",
    "eval.parameters.mass=1e1",
]


def from_mlagents(config):
    config.as_yaml().encode()
    return parse(JobSettings, with_local_paths(to_mlrl(config)))


DIALECTS = {
    "today": (TODAY, 40, "a.yaml", lambda path: from_mlagents(load(path))),
    "flat": (FLAT, 40, "a.yaml", lambda path: from_mlagents(load(path))),
    "0.17": (BETWEEN, 40, "a.yaml", lambda path: from_mlagents(load(path))),
    "curriculum": (CURRICULUM, 40, "a.yaml", lambda path: from_mlagents(load(None, curriculum=path))),
    "samplers": (SAMPLERS, 40, "a.yaml", lambda path: from_mlagents(load(None, sampler=path))),
    "hydra": (HYDRA, 3, "mine.yaml", lambda path: compose(Request((), Path(), "mine"))),
    "tuned": (TUNED, 2, "tuned/ppo/3dball.yaml", lambda path: compose(Request((), Path()))),
    "sweep": (SWEEP, 8, "a.yaml", lambda path: make_plan([path], Request()).base),
}


def fuzz(count, damage, attempt):
    rng, faults = random.Random(0), {}
    for _ in range(count * SCALE):
        case = damage(rng)
        try:
            attempt(case)
        except InputError:
            pass
        except Exception as error:
            frames = [
                each
                for each in traceback.extract_tb(error.__traceback__)
                if "mlrl" in Path(each.filename).parts
            ]
            faults[f"{type(error).__name__} in {frames[-1].name if frames else 'the test'}"] = error, case
    assert not faults, "\n".join(
        f"{place}: {error!r:.200}\n{case!r}" for place, (error, case) in faults.items()
    )


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_damaged_config(dialect):
    text, count, name, read = DIALECTS[dialect]
    path, data = Path(name), yaml.safe_load(text)
    path.parent.mkdir(parents=True, exist_ok=True)

    def damage(rng):
        return (
            mistyped(text, rng) if rng.random() < 0.3 else yaml.safe_dump(mutated(data, rng), sort_keys=False)
        )

    def attempt(case):
        path.write_text(case, "utf-8")
        settings = read(path)
        return settings.run.path

    attempt(text)
    fuzz(count, damage, attempt)


def test_a_mistyped_override():
    def attempt(word):
        settings = compose(Request(["tuned=none", word]))
        return settings.run.path, config_yaml(as_data(settings))

    _, unchanged = attempt("seed=0")
    for word in OVERRIDES:
        assert attempt(word)[1] != unchanged or word.startswith("~")
    fuzz(20, lambda rng: mistyped(rng.choice(OVERRIDES), rng), attempt)


@pytest.mark.parametrize("name", ["run.json", "summary.json", "metrics.jsonl", "config.yaml"])
def test_a_run_s_damaged_record(name):
    folders = [RunFolder(Path(shutil.copytree(CURRENT / run, run))) for run in ("ppo", "sac")]
    path = folders[0].path / name
    line = next(each.as_dict() for each in folders[0].metrics() if "Policy/Entropy" in each.metrics)
    data = line if name.endswith("jsonl") else yaml.safe_load(path.read_bytes())

    def attempt(case):
        path.write_text(yaml.safe_dump(case) if name.endswith("yaml") else json.dumps(case) + "\n")
        comparison = compare(
            folders[:1], Measure(metric="Policy/Entropy" if name.endswith("jsonl") else None)
        )
        return json.loads(json.dumps(as_json(comparison), allow_nan=False))

    assert [group["seeds"] for group in attempt(data)["groups"]] == [1]
    fuzz(8, lambda rng: mutated(data, rng), attempt)
