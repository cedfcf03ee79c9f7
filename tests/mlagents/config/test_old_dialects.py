import pytest

from mlrl.core.errors import InputError
from mlrl.mlagents.config import load
from tests.support.mlagents import resolved, written


@pytest.fixture
def legacy(unity_files):
    return unity_files / "configs/legacy"


def lessons(config, parameter):
    return config.data["environment_parameters"][parameter]["curriculum"]


@pytest.mark.parametrize(
    ("name", "per_environment"),
    [
        ("0.3.1/trainer_config.yaml", True),
        ("0.10.1/trainer_config.yaml", True),
        ("0.10.1/gail_config.yaml", True),
        ("0.10.1/offline_bc_config.yaml", True),
        ("0.14.0/trainer_config.yaml", False),
        ("0.14.0/sac_trainer_config.yaml", False),
        ("../users/angry_ai_old_dialect.yaml", True),
        ("../users/jumping_cars_old_dialect.yaml", False),
    ],
)
def test_flat_files_load_and_print_as_today(legacy, name, per_environment):
    config = load(legacy / name)
    assert config.per_environment == (("max_steps", "summary_freq") if per_environment else ())
    assert resolved(config.as_yaml())["behaviors"] == config.data["behaviors"]


def test_a_brain_overrides_the_default_shallowly(legacy):
    behaviors = load(legacy / "0.10.1/gail_config.yaml").data["behaviors"]
    crawler = behaviors["CrawlerStaticLearning"]
    assert list(crawler["reward_signals"]) == ["gail"]
    assert (crawler["max_steps"], crawler["hyperparameters"]["beta"]) == (1_000_000, 0.005)
    assert (crawler["network_settings"]["hidden_units"], crawler["network_settings"]["memory"]) == (512, None)
    assert behaviors["PyramidsLearning"]["behavioral_cloning"]["steps"] == 10_000


def test_the_keys_of_2018():
    behaviors = resolved("""
default: {trainer: ppo, gamma: 0.9, use_recurrent: false, memory_size: 64, sequence_length: 8}
A: {use_curiosity: true, curiosity_strength: 0.2, curiosity_enc_size: 32, use_recurrent: true}
B: A
C: {trainer: sac, beta: 1, num_update: 2, train_interval: 8}
D: {self_play: {play_against_current_self_ratio: 0.1}}
""")["behaviors"]
    signals = behaviors["A"]["reward_signals"]
    assert (signals["extrinsic"]["gamma"], signals["curiosity"]["gamma"]) == (0.9, 0.9)
    assert (signals["curiosity"]["strength"], signals["curiosity"]["network_settings"]["hidden_units"]) == (
        0.2,
        32,
    )
    assert behaviors["A"]["network_settings"]["memory"] == {"sequence_length": 8, "memory_size": 64}
    assert behaviors["B"] == behaviors["A"]
    assert behaviors["C"]["hyperparameters"]["steps_per_update"] == 4
    assert behaviors["D"]["self_play"]["play_against_latest_model_ratio"] == 0.1


def test_offline_cloning_maps_to_bc_and_online_cloning_is_refused(legacy):
    hallway = load(legacy / "0.10.1/offline_bc_config.yaml").data["behaviors"]["HallwayLearning"]
    assert hallway["trainer_type"] == "bc"
    assert hallway["behavioral_cloning"]["demo_path"] == "./demos/ExpertHallway.demo"
    with pytest.raises(InputError, match=r"online_bc.*demonstrations"):
        load(legacy / "0.10.1/online_bc_config.yaml")
    mixed = load(legacy / "0.3.1/trainer_config.yaml")
    assert list(mixed.refused) == ["StudentBrain"]
    assert "StudentBrain" not in mixed.data["behaviors"]


def test_curricula_of_every_release_give_the_same_lessons(legacy):
    configs = {
        "BigWallJumpLearning": load(None, curriculum=legacy / "0.10.1/curricula/wall-jump"),
        "BigWallJump": load(None, curriculum=legacy / "0.14.0/curricula/wall_jump.yaml"),
    }
    for brain, config in configs.items():
        found = lessons(config, "big_wall_min_height")
        assert [lesson["value"]["sampler_parameters"]["value"] for lesson in found] == [0, 4, 6, 8]
        assert found[-1]["completion_criteria"] is None
        assert found[1]["completion_criteria"] == {
            "behavior": brain,
            "measure": "progress",
            "min_lesson_length": 100,
            "signal_smoothing": True,
            "threshold": 0.3,
            "require_reset": True,
        }
    inline = load(legacy / "0.17/ppo/WallJump_curriculum.yaml")
    assert inline.data["environment_parameters"] == configs["BigWallJump"].data["environment_parameters"]
    assert len(lessons(load(None, curriculum=legacy / "0.3.1/curricula/wall.json"), "max_wall_height")) == 10


def test_samplers_of_every_release_agree(legacy):
    separate = load(None, sampler=legacy / "0.14.0/3dball_generalize.yaml")
    inline = load(legacy / "0.17/ppo/3DBall_randomize.yaml")
    assert separate.data["environment_parameters"] == inline.data["environment_parameters"]
    assert lessons(inline, "mass")[0]["value"] == {
        "sampler_type": "uniform",
        "sampler_parameters": {"seed": -1, "min_value": 0.5, "max_value": 10},
    }


def test_a_sampler_wins_over_a_curriculum():
    curriculum = written("A: {measure: reward, thresholds: [1], parameters: {p: [1, 2]}}", "lessons.yaml")
    sampler = written("p: {sampler-type: multirange_uniform, intervals: [[1, 2]]}", "samplers.yaml")
    [only] = lessons(load(None, curriculum=curriculum, sampler=sampler), "p")
    assert only["value"]["sampler_type"] == "multirangeuniform"


def test_what_upgrade_config_writes_is_read():
    parameters = resolved("""
environment_parameters:
  p:
    curriculum:
      - Lesson0: {value: 1, completion_criteria: {behavior: A}}
      - Lesson1: {value: 2}
  q: {sampler_type: multirange_uniform, sampler_parameters: {intervals: [[1, 2]]}}
""")["environment_parameters"]
    assert [lesson["name"] for lesson in parameters["p"]["curriculum"]] == ["Lesson0", "Lesson1"]
    assert parameters["q"]["curriculum"][0]["value"]["sampler_type"] == "multirangeuniform"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("default: {trainer: ppo}\nA: B", "no section 'B'"),
        ("default: {trainer: ppo}\nA: B\nB: A", "in a cycle"),
        ("default: {trainer: ppo}\nA: [1]", "should be a section"),
        ('{"thresholds": [1], "parameters": {"a": [1, 2]}}', "Give it with --curriculum"),
        ("mass: {sampler-type: uniform}", "Give it with --sampler"),
        ("name: my-workflow", "name: unknown key"),
        (
            "curriculum: {A: {measure: reward, thresholds: [1], parameters: {p: [1]}}}\nbehaviors: {}",
            "needs 2",
        ),
    ],
)
def test_mistakes_in_old_files(text, message):
    with pytest.raises(InputError, match=message):
        resolved(text)
