"""Names that users rely on may be added to, and never taken away."""

import inspect
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from pkgutil import resolve_name

import gymnasium
import pytest

from mlrl import InputError, MlrlError, Trainer
from mlrl.cli.main import main
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.envs import ENVIRONMENTS
from mlrl.experience.store import Experience
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Random
from mlrl.networks.policy import Policy
from mlrl.rewards.settings import ExtrinsicSettings
from tests.formats.public import current, pinned
from tests.support.sweeps import RATES, FakePool, sweep

HERE = Path(__file__).resolve().parent
NAME = re.compile(r"([\w.:]+)(\(.*?\))?")
DOCUMENTED = re.findall(r"^mlrl.*(?:\n +.*)*", (HERE / "documented.txt").read_text("utf-8"), re.MULTILINE)


def test_no_pinned_name_key_or_flag_is_gone():
    assert not sorted(pinned() - current()), (
        "these were removed or changed, which breaks users' scripts and configs. Keep them working. "
        "If the break is meant, delete their lines from tests/formats/public.txt."
    )


@pytest.fixture(scope="module")
def instances(tmp_path_factory):
    """One of each class that has attributes which only its constructor sets."""
    spec = BehaviorSpec((Sensor((2,)),), ActionSpec(1))
    policy = Policy(spec, NetworkSettings())
    config = {"tracking": {"name": "none"}, "run": {"root": str(tmp_path_factory.mktemp("outputs"))}}
    with Trainer(config) as trainer, ENVIRONMENTS.validate("basic").build(0) as task:
        return [
            trainer,
            task,
            policy,
            policy.body,
            Experience(spec),
            Random(0),
            ExtrinsicSettings().build(None),
        ]


def has(owner, member, instances):
    if hasattr(owner, member) or not inspect.isclass(owner):
        return hasattr(owner, member)
    declared = any(member in inspect.get_annotations(base) for base in owner.__mro__)
    return declared or any(hasattr(each, member) for each in instances if owner in type(each).__mro__)


def assert_takes(function, brackets):
    """Callers may give them in order or by name, and need give no others."""
    promised, signature = re.findall(r"\w+", brackets), inspect.signature(function)
    parameters = [each for each in signature.parameters.values() if each.name != "self"]
    plain = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    assert [each.name for each in plain[: len(promised)]] == promised, function
    assert all(each.default is not each.empty for each in plain[len(promised) :]), function


@pytest.mark.parametrize("entry", DOCUMENTED, ids=lambda entry: NAME.match(entry)[1])
def test_a_documented_name_has_its_members_and_parameters(entry, instances):
    (path, brackets), *members = NAME.findall(entry)
    owner = resolve_name(path)
    if brackets:
        assert_takes(owner, brackets)
    for member, brackets in members:
        assert has(owner, member, instances), f"{path} has lost {member}"
        if brackets:
            assert_takes(getattr(owner, member), brackets)
    abstract = getattr(owner, "__abstractmethods__", set()) - {member for member, _ in members}
    assert not abstract, "users' subclasses do not define these"


def test_errors_keep_their_bases():
    assert issubclass(InputError, ValueError)
    assert issubclass(InputError, MlrlError)


def test_scripts_and_extras_keep_their_names():
    project = tomllib.loads((HERE.parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["optional-dependencies"].keys() >= {"pettingzoo", "dask", "test", "lint"}
    assert callable(resolve_name(project["scripts"]["mlrl"]))
    assert callable(resolve_name(project["scripts"]["mlrl-learn"]))


@pytest.mark.parametrize(
    ("alias", "name"),
    [
        ("PG.SIMPLE", "reinforce_simple"),
        ("PG.ST", "reinforce"),
        ("PG", "reinforce_parallel"),
        ("PG.MT", "reinforce_parallel"),
        ("DQN.SIMPLE", "dqn_simple"),
        ("DQN.ST", "dqn"),
        ("C51.ST", "c51"),
        ("RNN.SIMPLE", "sequence"),
        ("RNN.SUPER.SIMPLE", "sequence_simple"),
    ],
)
def test_a_trainer_keeps_its_alias(alias, name, capsys):
    Path("data.csv").write_text("1\n2\n" * 200)
    env = ["env=series", "env.path=data.csv"] if alias.startswith("RNN") else ["env=basic"]
    assert main([f"trainer={alias}", *env, "--cfg", "job"]) == 0
    assert f"name: {name}\n" in capsys.readouterr().out


def test_a_program_s_own_game_takes_its_keys():
    overrides = ["tracking=none", "env.behavior=Pole", "env.num_envs=2"]
    with Trainer(overrides, env=lambda: gymnasium.make("CartPole-v1")) as trainer:
        assert (trainer.behaviors, trainer.status.environments) == (["Pole"], 2)


@pytest.mark.slow
def test_an_installed_package_is_found_under_each_entry_point_group():
    parts = {
        "environments": "environment:CorridorSettings",
        "trainers": "algorithm:EliteSettings",
        "networks": "network:ResidualSettings",
        "reward_signals": "reward_signal:ProgressSettings",
        "listeners": "listener:ScoresSettings",
    }
    installed = Path("mine-1.dist-info")
    installed.mkdir()
    (installed / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (installed / "entry_points.txt").write_text(
        "".join(f"[mlrl.{group}]\nmine = my_parts.{part}\n" for group, part in parts.items())
    )
    shutil.copytree(HERE.parents[1] / "examples/extension/my_parts", "my_parts")
    overrides = "env=mine trainer=mine network=mine reward_signal=[mine] listener=[mine]"

    # `python -m` puts the working folder on the path, which installs the package.
    command = [sys.executable, "-m", "mlrl", *overrides.split(), "--cfg", "job"]
    printed = subprocess.run(command, capture_output=True, text=True)
    for key in ("length", "elite_share", "blocks", "index", "file"):
        assert f" {key}: " in printed.stdout, printed.stderr


@pytest.mark.parametrize(
    "objective",
    ["score_and_speed", "score", "auc", "steps_to_target", "seconds_to_target", "seconds"]
    + [f"{end}:Losses/Value Loss" for end in ("min", "max")],
)
def test_a_sweep_takes_each_objective(objective, monkeypatch):
    FakePool(monkeypatch)
    size = ["sweep.trials=1", "sweep.confirm_seeds=0", "sweep.target=1"]
    assert sweep(RATES, f"sweep.objective={objective}", *size)["trials"]["complete"] == 1


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        ("constant", "value: 7"),
        ("uniform", "min_value: 1, max_value: 7"),
        ("gaussian", "mean: 7, st_dev: 1"),
        ("multirangeuniform", "intervals: [[1, 7]]"),
    ],
)
def test_a_sampler_keeps_its_keys(kind, parameters):
    assert (
        main(
            [
                f"curriculum.gravity={{sampler_type: {kind}, sampler_parameters: {{{parameters}}}}}",
                "-c",
                "job",
            ]
        )
        == 0
    )
