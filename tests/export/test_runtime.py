import json

import numpy as np
import pytest
from onnx import TensorProto

from mlrl.core.errors import InputError
from mlrl.export.loading import OnnxSession, load_model
from mlrl.export.runtime import OnnxActor
from tests.support.models import OBSOLETE, REAL_AGENTS, Graph, agent, echo


def play(model, spec, count=4, *, obs=None, mask=None, memory=None, deterministic=False, seed=0):
    actor = OnnxActor(model, spec, deterministic=deterministic, seed=seed)
    obs = obs or [np.full((count, *sensor.shape), 0.5, np.float32) for sensor in spec.sensors]
    count = len(obs[0])
    mask = np.ones((count, spec.actions.choices), bool) if mask is None else mask
    return actor.act(
        obs, mask, np.zeros((count, actor.memory_size), np.float32) if memory is None else memory
    )


@pytest.fixture
def real(unity_files):
    return lambda name: (load_model(unity_files / "models" / name), REAL_AGENTS[name])


@pytest.mark.parametrize("count", [0, 3])
@pytest.mark.parametrize("name", [name for name in REAL_AGENTS if name != OBSOLETE])
def test_every_real_model_plays(real, name, count):
    model, spec = real(name)
    actions = play(model, spec, count).actions
    assert (actions.continuous.shape, actions.continuous.dtype) == (
        (count, spec.actions.continuous),
        "float32",
    )
    assert (actions.discrete.shape, actions.discrete.dtype) == ((count, len(spec.actions.branches)), "int64")
    assert ((actions.discrete >= 0) & (actions.discrete < spec.actions.branches)).all()


def test_deterministic_actions_are_the_recorded_ones(real, unity_files):
    expected = json.loads((unity_files / "models" / "expected.json").read_text())
    probes = {name: facts["probe_outputs"] for name, facts in expected.items() if "probe_outputs" in facts}
    assert len(probes) == 8
    for name, outputs in probes.items():
        actions = play(*real(name), 1, deterministic=True).actions
        [values] = outputs.values()
        assert [*actions.continuous[0], *actions.discrete[0]] == pytest.approx(values, abs=1e-5)


@pytest.mark.parametrize("name", ["3DBall.onnx", "user_volleyball.onnx", "GridFoodCollector.onnx"])
def test_a_seed_repeats_the_samples(real, name):
    first, again, other = (play(*real(name), 64, seed=seed).actions for seed in (1, 1, 2))
    flat = [np.hstack([each.continuous, each.discrete]) for each in (first, again, other)]
    assert np.array_equal(flat[0], flat[1])
    assert not np.array_equal(flat[0], flat[2])


def test_random_operators_differ_from_each_other_and_from_run_to_run():
    graph = Graph().input("x", 1).output("RandomNormalLike", ["x"], "a", seed=1.0)
    model = graph.output("RandomNormalLike", ["x"], "b", seed=1.0).model()
    before = model.SerializeToString()
    running, inputs = OnnxSession(model), {"x": np.zeros((1, 1), np.float32)}
    assert len({value.item() for _ in range(2) for value in running.run(["a", "b"], inputs)}) == 4
    assert model.SerializeToString() == before


@pytest.mark.parametrize("name", ["user_volleyball.onnx", "test_models/discrete1vis0vec_2_3action_v1_0.onnx"])
def test_true_in_a_mask_means_allowed(real, name):
    model, spec = real(name)
    mask = np.zeros((50, spec.actions.choices), bool)
    mask[:, np.cumsum(spec.actions.branches) - 1] = True
    assert (play(model, spec, 50, mask=mask).actions.discrete == np.array(spec.actions.branches) - 1).all()


def test_memory_has_a_row_for_each_agent_and_is_fed_back(real):
    first = play(*real("Hallway.onnx")).memory
    assert first.shape == (4, 128)
    assert not np.allclose(play(*real("Hallway.onnx"), memory=first).memory, first)


def test_bytes_are_scaled_to_one():
    image = np.array([0, 51, 255], np.uint8).reshape(1, 3, 1, 1)
    choice = play(echo("obs_0", 3, 1, 1).model(), agent((3, 1, 1), continuous=3), obs=[image])
    assert choice.actions.continuous[0] == pytest.approx([0, 0.2, 1])


def test_version_2_joins_vectors_in_sensor_order():
    model = echo("vector_observation", 3, version=2).input("visual_observation_0", 1, 2, 2).model()
    obs = [np.array([[1.0, 2.0]]), np.zeros((1, 1, 2, 2)), np.array([[3.0]])]
    assert play(model, agent(2, (1, 2, 2), 1, continuous=3), obs=obs).actions.continuous.tolist() == [
        [1, 2, 3]
    ]


def test_the_oldest_format_is_sampled_from_its_log_probabilities():
    graph = Graph(version=2).input("vector_observation", 5).input("action_masks", 5)
    graph.output("Log", ["vector_observation"], "action")
    model = graph.constant("action_output_shape", [5]).constant("is_continuous_control", [0]).model()
    probs = np.tile([0.2, 0.8, 0.7, 0.0, 0.3], (5000, 1))
    first, second = play(model, agent(5, branches=[2, 3]), obs=[probs]).actions.discrete.T
    assert np.hstack([np.bincount(first), np.bincount(second)]) / 5000 == pytest.approx(probs[0], abs=0.03)


def test_an_entity_list_reaches_a_barracuda_model_unscrambled():
    graph = echo("obs_0", 2, 3).weight("shape", [-1, 2, 3], np.int64)
    graph.node("Transpose", ["obs_0"], "swapped", perm=[0, 2, 1]).node(
        "Reshape", ["swapped", "shape"], "list"
    )
    model = graph.output("Flatten", ["list"], "continuous_actions").model()
    choice = play(model, agent((2, 3), continuous=6), obs=[np.arange(6.0).reshape(1, 2, 3)])
    assert choice.actions.continuous.tolist() == [[0, 1, 2, 3, 4, 5]]


def test_the_previous_action_and_noise_are_supplied():
    graph = echo("epsilon", 1).input("obs_0", 1).input("action_masks", 9).input("prev_action", 1)
    graph.input("sequence_length", batch=1).node("Add", ["prev_action", "sequence_length"], "next")
    graph.output("Cast", ["next"], "discrete_actions", TensorProto.INT64, to=TensorProto.INT64)
    model, spec = (
        graph.constant("discrete_action_output_shape", [[9]]).model(),
        agent(1, continuous=1, branches=[9]),
    )
    second = play(model, spec, 500, memory=play(model, spec, 500).memory).actions
    assert (second.discrete == 2).all()
    assert second.continuous.std() == pytest.approx(1, abs=0.15)


def test_a_model_for_another_agent_is_refused(real):
    with pytest.raises(InputError, match=r"(?s)does not fit.*takes 8, but .* gives 9.*O1"):
        play(real("3DBall.onnx")[0], agent(9, continuous=3))


def test_a_model_that_unity_refuses_is_refused(real):
    with pytest.raises(InputError, match="V3"):
        play(*real(OBSOLETE))


def test_missing_deterministic_outputs_are_explained(real):
    with pytest.raises(InputError, match="no deterministic outputs"):
        play(*real("Hallway.onnx"), deterministic=True)


def test_an_output_of_the_wrong_size_is_explained():
    model = echo("obs_0", 3).constant("continuous_action_output_shape", [2]).model()
    with pytest.raises(InputError, match=r"`continuous_actions` has shape \[4, 3\]"):
        play(model, agent(3, continuous=2))


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.onnx", None, "does not exist"),
        ("a.onnx", b"", "is empty"),
        ("a.onnx", b"behaviors:\n  Ball: {}\n", "not an ONNX model"),
        ("a.onnx", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.nn", b"\x10\0\0\0\0\0\0\0", "Barracuda"),
        ("a.onnx", b"\x10\0\0\0\0\0\0\0", "not an ONNX model"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, content, words):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{words}"):
        load_model(tmp_path / name)


def test_a_model_cut_anywhere_is_refused(tmp_path):
    content = echo("obs_0", 2).model().SerializeToString()
    for length in range(1, len(content)):
        (tmp_path / "cut.onnx").write_bytes(content[:length])
        with pytest.raises(InputError, match="cut short"):
            load_model(tmp_path / "cut.onnx")


def test_weights_in_another_file_are_never_read(tmp_path):
    model = echo("obs_0", 2).weight("w", [1.0]).model()
    weight = model.graph.initializer[-1]
    (tmp_path / "side.bin").write_bytes(weight.raw_data)
    weight.ClearField("raw_data")
    weight.data_location = TensorProto.EXTERNAL
    weight.external_data.add(key="location", value="side.bin")
    (tmp_path / "a.onnx").write_bytes(model.SerializeToString())
    loaded = load_model(tmp_path / "a.onnx")
    assert not loaded.graph.initializer[-1].raw_data
    with pytest.raises(InputError, match="another file"):
        OnnxSession(loaded)
