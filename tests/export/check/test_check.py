import random

import numpy as np
import pytest
from onnx import TensorProto

from mlrl.core.errors import InputError
from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor
from mlrl.export.check import check_model
from mlrl.export.loading import load_model
from tests.support.models import OBSOLETE, REAL_AGENTS, Graph, agent, echo

INT64 = TensorProto.INT64
SENSORS = (2, (4, 5), (3, 6, 7))


def hybrid(*sensors, continuous=2, branches=(3,)):
    return agent(*(sensors or SENSORS), continuous=continuous, branches=branches)


def v3(**options):
    """Fits `hybrid()`."""
    graph = echo("obs_0", 2, **options).input("obs_1", 4, 5).input("obs_2", 3, 6, 7).input("action_masks", 3)
    graph.output("Multinomial", ["action_masks"], "discrete_actions", INT64, dtype=INT64)
    return graph.constant("discrete_action_output_shape", [[3]])


def v2(**options):
    """Fits `hybrid()`."""
    graph = echo("vector_observation", 2, version=2, **options).input("action_masks", 3)
    graph.input("obs_1", 4, 5).input("visual_observation_0", 3, 6, 7)
    graph.output("Log", ["action_masks"], "discrete_actions")
    return graph.constant("discrete_action_output_shape", [3])


def recurrent(graph=v3):
    return graph(memory=4).input("recurrent_in", 1, 4).output("Identity", ["recurrent_in"], "recurrent_out")


def oldest():
    """Fits `agent(2, continuous=2)`."""
    graph = (
        Graph(version=2).input("vector_observation", 2).output("Identity", ["vector_observation"], "action")
    )
    return graph.constant("action_output_shape", [2]).constant("is_continuous_control", [1])


def computed_version():
    return v3().weight("one", [1.5]).output("Add", ["one", "one"], "version_number")


def external():
    model = v3().weight("w", [1.0]).model()
    model.graph.initializer[-1].data_location = TensorProto.EXTERNAL
    return model


def failing_on_an_empty_mask():
    graph = v3().node("Cast", ["action_masks"], "allowed", to=INT64).weight("minus", [-1], np.int64)
    graph.node("Add", ["allowed", "minus"], "index").node("Mul", ["index", "far"], "outside")
    graph.weight("far", [9], np.int64).output("Gather", ["far", "outside"], "extra", INT64)
    return graph


def check(graph, spec=None, **options):
    return check_model(graph.model() if isinstance(graph, Graph) else graph, spec or hybrid(), **options)


def found(graph, spec=None, **options):
    """The problems' ids, with a `!` after each error."""
    problems = check(graph, spec, **options)
    return " ".join(problem.id + "!" * (problem.severity == "error") for problem in problems)


def case(ids, graph, spec=None, **options):
    return pytest.param(ids, graph, spec, options, id=ids or "passes")


FLAT = agent(2, continuous=2)
POOL = {"kernel_shape": [2, 2]}

CASES = [
    case("", v3()),
    case("", v2()),
    case("", recurrent()),
    case("", oldest(), FLAT),
    case("G1", v3().without("version_number", "memory_size")),
    case("G1", v3().constant("version_number", [np.nan])),
    case("G2", v3().without("memory_size"), hybrid(9)),
    case("G3", v3().without("continuous_actions", "discrete_actions")),
    case("G4", v3().without("continuous_action_output_shape")),
    case("G4", v3().constant("continuous_action_output_shape", [0]), hybrid(continuous=0)),
    case("G4", v3(), deterministic=True),
    case("G5", v3().without("discrete_action_output_shape")),
    case("G5", v3().constant("discrete_action_output_shape", [[0]])),
    case("G5", v3().output("Neg", ["obs_0"], "deterministic_continuous_actions"), deterministic=True),
    case("G5", echo("obs_0", 2).output("Neg", ["obs_0"], "log_discrete_actions"), FLAT),
    case("G6", oldest().without("action_output_shape"), FLAT),
    case("G7", oldest().without("is_continuous_control"), FLAT),
    case("G8", v3(memory=-1), hybrid(9)),
    case("V1!", v3(version=1)),
    case("V2!", v3(version=4)),
    case("V3! L5", recurrent(v2)),
    case("V3! L9 L9", recurrent(v2).input("cell_h", 2).input("cell_c", 2)),
    case("O1", v3(), hybrid(continuous=3)),
    case("O1", v3().without("continuous_actions")),
    case("O1 L10", oldest(), agent(2, branches=[2])),
    case("O2", recurrent().without("recurrent_out")),
    case("O3", v3(), hybrid(branches=[4])),
    case("O3", v3(), hybrid(branches=[1, 2])),
    case("O3", echo("obs_0", 2), agent(2, continuous=2, branches=[2])),
    case("P1", v3().without("obs_1")),
    case("P2", recurrent().without("recurrent_in")),
    case("P3", v3().without("action_masks")),
    case("S1", v3(), hybrid(2, (4, 5))),
    case("S1", v3().input("goal", 1)),
    case("S2", v3(), hybrid(3, (4, 5), (3, 6, 7))),
    case("S2", v3(), hybrid(2, (4, 5), 3)),
    case("S2", v3().input("obs_0", "any")),
    case("S3", v3(), hybrid(2, (5, 4), (3, 6, 7))),
    case("S4", v3(), hybrid(2, (4, 5), (3, 7, 6))),
    case("S4", v3().input("obs_2", 6, 7, 3)),
    case("E9! S5", v3().input("prev_action", 2)),
    case("L1", v2().without("vector_observation")),
    case("L2", v2(), hybrid(*SENSORS, (1, 2, 2))),
    case("L3 L9", v2(), hybrid((3, 6, 7), 2, (4, 5))),
    case("L4", v2(), hybrid(2, (4, 5))),
    case("L6", v2().without("action_masks")),
    case("L7", v2(), hybrid(*SENSORS, 1)),
    case("", v2(), hybrid(1, (4, 5), (3, 6, 7), 1)),
    case("L8", v2(), hybrid(2, (4, 5), (1, 6, 7))),
    case("L8", v2(), hybrid(2, (4, 6), (3, 6, 7))),
    case("E9! L8", v2().input("prev_action", 2)),
    case("L9", v2().input("goal", 1)),
    case("", v2().input("old_visual_observation", 1)),
    case("L10", v2(), hybrid(branches=[2, 2])),
    case("", v2(), hybrid(branches=[1, 2])),
    case("E1!", v3().node("GRU", ["obs_1"], "x"), unity_package="4.0.0"),
    case("E1!", v3().node("Relu", ["obs_1"], "x", domain="com.example"), unity_package="4.0.0"),
    case("E1!", v3().node("Mish", ["obs_1"], "x")),
    case("E1", v3().node("Mish", ["obs_1"], "x"), unity_package="4.0.0"),
    case("E1", v3().node("Split", ["obs_1"], "x"), unity_package="3.0.0-exp.1"),
    case("E2", v3(opset=18)),
    case("", v3(opset=15)),
    case("E2", echo("obs_0", 2, opset=15), FLAT, unity_package="2.0.1"),
    case("E3!", v3(opset=12).node("MaxPool", ["obs_2"], "x", ceil_mode=1, **POOL)),
    case("", v3(opset=12).node("MaxPool", ["obs_2"], "x", ceil_mode=0, dilations=[1, 1], **POOL)),
    case("E3!", v3(opset=12).node("Constant", [], "x", value_float=1.0)),
    case("E3", v3().node("Softmax", ["obs_1"], "x")),
    case("", v3().node("Softmax", ["obs_0"], "x")),
    case("E4!", v3().constant("memory_size", [0], np.int64)),
    case("E4!", v3().output("Neg", ["obs_0"], "discrete_actions")),
    case("", v3().output("Multinomial", ["action_masks"], "discrete_actions", TensorProto.INT32)),
    case("E4!", v3().input("obs_2", 3, 6, 7, kind=TensorProto.UINT8)),
    case("E4!", v3().node("Cast", ["obs_0"], "x", to=TensorProto.STRING)),
    case("E5", external()),
    case("E6!", echo("obs_0", 2), FLAT, unity_package="1.9.1-preview"),
    case("E7!", v3(), unity_package="2.3.0-exp.3"),
    case("", v3(), unity_package="3.0.0-exp.1"),
    case("E8", oldest(), FLAT, unity_package="2.0.1", deterministic=True),
    case("", oldest(), FLAT, unity_package="2.2.1-exp.1", deterministic=True),
    case("E9!", v3().input("sequence_length", batch=1)),
    case("", v3().input("prev_action", 1), unity_package="3.0.0-exp.1"),
    case("E10!", computed_version(), unity_package="3.0.0-exp.1"),
    case("", computed_version(), unity_package="3.0.0"),
    case("T1", v3().input("action_masks", 4)),
    case("T1", recurrent().input("recurrent_in", 1, 6)),
    case("T2", v3().output("Neg", ["nowhere"], "x")),
    case("T2!", failing_on_an_empty_mask()),
    case("T3", v3().input("obs_0", 2, batch=1)),
    case("T4", v3().output("Cast", ["action_masks"], "discrete_actions", INT64, to=INT64)),
]


@pytest.mark.parametrize(("ids", "graph", "spec", "options"), CASES)
def test_each_check_fires_on_its_fault_alone(ids, graph, spec, options):
    assert found(graph, spec, **options) == ids


def test_every_real_model_has_an_agent(unity_files):
    folder = unity_files / "models"
    assert {path.relative_to(folder).as_posix() for path in folder.rglob("*.onnx")} <= set(REAL_AGENTS)


@pytest.mark.parametrize("name", REAL_AGENTS)
def test_a_real_model_passes_against_its_own_agent(unity_files, name):
    model = load_model(unity_files / "models" / name)
    assert found(model, REAL_AGENTS[name]) == ("V3! L5" if name == OBSOLETE else "")


@pytest.mark.parametrize(
    ("name", "package", "ids"),
    [
        (OBSOLETE, "1.7.2", ""),
        ("Sorter.onnx", "3.0.0", ""),
        ("Sorter.onnx", "2.0.1", "E7!"),
        ("test_models/discrete_rank2_vector_v2_0.onnx", "2.0.1", ""),
        ("test_models/discrete_rank2_vector_v2_0.onnx", "4.0.0", "E7!"),
    ],
)
def test_real_models_suit_the_packages_of_their_time(unity_files, name, package, ids):
    assert found(load_model(unity_files / "models" / name), REAL_AGENTS[name], unity_package=package) == ids


def test_a_message_shows_the_model_the_agent_and_the_fix():
    spec = BehaviorSpec((Sensor((56,), "Rays"), Sensor((4,), "Speed")), ActionSpec(2))
    [total] = check(oldest(), spec)
    assert "takes 2 values" in total.message
    assert "56 + 4 = 60" in total.message
    assert "[Rays 56, Speed 4]" in total.message
    assert "Space Size" in total.message


def test_swapped_sensors_are_blamed_on_their_order():
    problems = check(echo("obs_0", 2).input("obs_1", 3), agent(3, 2, continuous=2))
    assert ["order" in problem.message for problem in problems] == [True, True]


def test_a_weight_listed_among_the_inputs_is_not_one():
    assert found(v3().weight("w", [1.0]).input("w", batch=1)) == ""


def test_a_bad_package_version_is_refused():
    with pytest.raises(InputError, match="'release_21' is not a version"):
        check(v3(), unity_package="release_21")


@pytest.mark.slow
def test_a_damaged_file_gives_problems_or_a_short_error(tmp_path):
    content, rng, outcomes = recurrent().model().SerializeToString(), random.Random(0), set()
    for _ in range(400):
        damaged = bytearray(content)
        damaged[rng.randrange(len(damaged))] = rng.randrange(256)
        (tmp_path / "damaged.onnx").write_bytes(damaged)
        try:
            outcomes.add("problems" if check(load_model(tmp_path / "damaged.onnx")) else "passes")
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"problems", "passes", "refused"}
