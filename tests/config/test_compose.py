import dataclasses
import subprocess
import sys

import pytest

from mlrl.config.compose import Request, compose
from mlrl.config.groups import Groups
from mlrl.config.settings import JobSettings
from mlrl.core.errors import InputError
from mlrl.core.settings import as_data, parse
from mlrl.runs.folder import config_yaml
from mlrl.utils.files import shipped
from tests.support.runs import settings_of

TUNED = sorted(
    path.relative_to(shipped("conf") / "tuned")
    for path in shipped("conf").glob("tuned/*/**/*.yaml")
    if "general" not in (path.stem, path.parent.name)
)


def own_config(folder, files, *overrides, name=None):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text if isinstance(text, bytes) else text.encode())
    return compose(Request(overrides, folder, name))


def test_settings_are_frozen_and_survive_a_round_trip():
    settings = settings_of("network=lstm", "curriculum=3dball_gravity", "behaviors.3DBall.trainer.beta=0.5")
    assert parse(JobSettings, as_data(settings)) == settings
    with pytest.raises(dataclasses.FrozenInstanceError):
        settings.trainer.beta = 0


def test_tuned_settings_lie_below_the_user_s_and_say_so(caplog):
    settings = compose(Request(["trainer=ppo", "env=3dball", "network=lstm", "trainer.batch_size=128"]))
    assert (settings.trainer.batch_size, settings.trainer.buffer_size, settings.env.agents) == (
        128,
        3072,
        192,
    )
    assert settings.network.memory and settings.network.normalize
    assert "tuned/ppo/3dball.yaml" in caplog.text

    caplog.clear()
    assert compose(Request(["tuned=none"])).trainer.buffer_size == 10_240 and not caplog.text


@pytest.mark.parametrize("path", TUNED, ids=str)
def test_every_tuned_file_composes(path, caplog):
    trainer, env, *game = path.with_suffix("").parts
    needs = {"gym": "env.id", "pettingzoo": "env.id", "text": "env.path", "series": "env.path"}
    given = [f"{needs[env]}={'/'.join(game) or 'Other-v0'}"] if env in needs else []
    compose(Request([f"trainer={trainer}", f"env={env}", *given]))
    assert path.as_posix() in caplog.text


@pytest.mark.parametrize("group", ["trainer", "network", "tracking"])
def test_every_shipped_choice_names_itself(group):
    for choice in Groups().options(group):
        assert Groups().defaults({group: choice})[group]["name"]


def test_one_behavior_can_differ():
    settings = settings_of(
        "trainer.beta=0.25", "behaviors.3DBall.network=lstm", "behaviors.3DBall.trainer.epsilon=0.5"
    )
    own = settings.behavior("3DBall")
    assert (own.trainer.beta, own.trainer.epsilon, settings.trainer.epsilon) == (0.25, 0.5, 0.2)
    assert own.network.memory and not settings.network.memory


@pytest.mark.parametrize("text", ["5e5", "5.0e5", "500_000"])
def test_whole_numbers_as_people_write_them(text):
    assert settings_of(f"trainer.max_steps={text}").trainer.max_steps == 500_000


@pytest.mark.parametrize(
    "path", [r"C:\Program Files (x86)\Spél, 2=b.exe", r"\\server\share", "~/game", "1.10"]
)
def test_paths_need_no_quotes(path):
    assert settings_of("env=unity", f"env.path={path}").env.path == path


def test_hydra_s_grammar_works():
    settings = settings_of(
        "curriculum=3dball_gravity",
        "curriculum.gravity.lessons.0.completion_criteria.threshold=7",
        "+curriculum.mass={sampler_type:gaussian,sampler_parameters:{mean:2,st_dev:0.1}}",
        "~trainer.buffer_size",
        "seed=4",
        "run.id=seed-${seed}",
    )
    assert settings.curriculum["gravity"].criteria[0].threshold == 7
    assert settings.curriculum["mass"].lessons[0].value.mean == 2
    assert (settings.trainer.buffer_size, settings.run.id) == (10_240, "seed-4")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("trainer.lerning_rate=1", "trainer.lerning_rate: unknown key. Did you mean 'learning_rate'?"),
        ("trainr=ppo", "trainr: unknown key. Did you mean 'trainer'?"),
        ("trainer=ppoo", "trainer=ppoo: there is no such trainer. Did you mean 'ppo'?"),
        ("env=3dbal", "env=3dbal: there is no such env. Did you mean '3dball'?"),
        ("reward_signal=[extrinsik]", "Did you mean 'extrinsic'?"),
        (
            "reward_signal.extrinsic.gamma=1.5",
            "reward_signal.extrinsic.gamma=1.5: should be less than or equal to 1",
        ),
        ("trainer.batch_size=0", "trainer.batch_size=0: should be greater than 0"),
        ("trainer.max_steps=1.5", "trainer.max_steps=1.5"),
        ("trainer.learning_rate=nan", "finite"),
        ("env.gravity=3", "Write curriculum.gravity"),
        ("curriculum.gravty=3", "no parameter 'gravty'. Did you mean 'gravity'?"),
        ("behaviors.Ball.trainer.beta=0", "no behavior 'Ball'. Did you mean '3DBall'?"),
        ("seed=1,2", "Add -m"),
        ("seed", "should be KEY=VALUE"),
        ("run.id=../up", "cannot name a folder"),
        ("run.id=${nothing}", "nothing"),
    ],
)
def test_bad_input_is_one_line_that_names_the_cause(override, message):
    with pytest.raises(InputError) as raised:
        settings_of(override)
    assert message in str(raised.value) and "\n" not in str(raised.value)


def test_a_user_s_group_file_wins_over_ours(tmp_path):
    files = {"trainer/ppo.yaml": "name: ppo\nepsilon: 0.3\n", "curriculum/mine.yaml": "mass: 3\n"}
    settings = own_config(tmp_path / "my cönfigs", files, "curriculum=mine")
    assert settings.trainer.epsilon == 0.3 and settings.curriculum["mass"].lessons[0].value.value == 3


@pytest.mark.parametrize(
    "text",
    [
        "env: {name: basic}\ntrainer:\n  beta: 0.5\n",
        b"\xef\xbb\xbfenv: basic\r\ntrainer:\r\n  beta: 5e-1  # saved by Notepad\r\n",
        "defaults:\n  - env: basic\ntrainer: {beta: 0.5}\n",
        "defaults:\n  - config\n  - override env: basic\n  - _self_\ntrainer: {beta: 0.5}\n",
    ],
)
def test_a_user_s_own_config_with_or_without_a_defaults_list(tmp_path, text):
    settings = own_config(tmp_path, {"mine.yaml": text}, name="mine")
    assert (settings.env.name, settings.trainer.beta) == ("basic", 0.5)
    assert own_config(tmp_path, {}, "env=3dball_hard", name="mine").env.name == "3dball_hard"


def test_an_experiment_file_can_choose_groups(tmp_path):
    text = (
        "# @package _global_\ndefaults:\n  - override /env: basic\nreward_signal: {extrinsic: {gamma: 0.5}}\n"
    )
    settings = own_config(tmp_path, {"experiment/short.yaml": text}, "+experiment=short")
    assert (settings.env.name, settings.reward_signal["extrinsic"].gamma) == ("basic", 0.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trainer:\n\tbeta: 1\n", "line 2: YAML allows no tab"),
        ("seed: 1\nseed: 2\n", "line 2: 'seed' is on line 1 already"),
        ("seed: 1\n# Größe\n".encode("cp1252"), "is not UTF-8 text, from line 2"),
        ("trainer: {bta: 1}\n", "trainer.bta: unknown key"),
        ("behaviors: {Ball: {trainer_type: ppo}}\n", "is an ML-Agents config"),
        ("defaults: [[]]\n", "defaults"),
        (
            "seed: !!python/object/apply:os.getpid []\n",
            "line 1: the tag !!python/object/apply:os.getpid is not allowed",
        ),
        ("- a list\n", "mine.yaml"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=r"mine\.yaml") as raised:
        own_config(tmp_path, {"mine.yaml": text}, name="mine")
    assert message in str(raised.value)


def test_text_in_a_saved_config_stays_text(tmp_path):
    saved = dataclasses.replace(settings_of().tracking, experiment="${oc.env:HOME}")
    text = config_yaml(as_data(dataclasses.replace(settings_of(), tracking=saved)))
    assert own_config(tmp_path, {"config.yaml": text}).tracking.experiment == "${oc.env:HOME}"


@pytest.mark.slow
def test_an_environment_is_composed_without_torch():
    code = "import sys, mlrl.config.compose as c; print(c.compose_env([]).name, 'torch' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
        == "3dball False\n"
    )


@pytest.mark.parametrize(
    ("name", "encoding"), [("mine.yml", "utf-8-sig"), ("mine.YAML", "utf-8"), ("mine.yaml.txt", "utf-16")]
)
def test_a_group_s_file_as_people_save_it(tmp_path, name, encoding):
    text = "# Größer\r\n# @package _global_\r\n"
    text += "trainer: {max_steps: 5e5}\r\nnetwork: {hidden_units: 1_000, normalize: True}"
    settings = own_config(tmp_path, {f"experiment/{name}": text.encode(encoding)}, "experiment=mine")
    assert (settings.trainer.max_steps, settings.network.hidden_units) == (500_000, 1000)
