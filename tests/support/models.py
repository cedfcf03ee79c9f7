"""Small models in Unity's format, and the agents that the real ones were made for."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from mlrl.core.specs import ActionSpec, BehaviorSpec, Sensor


def agent(*shapes, continuous=0, branches=()):
    sensors = tuple(Sensor(shape if isinstance(shape, tuple) else (shape,)) for shape in shapes)
    return BehaviorSpec(sensors, ActionSpec(continuous, tuple(branches)))


OBSOLETE = "test_models/discrete1vis0vec_2_3action_obsolete_recurr_v1_0.onnx"
REAL_AGENTS = {
    "3DBall.onnx": agent(8, continuous=2),
    "Basic.onnx": agent(20, branches=[3]),
    "GridFoodCollector.onnx": agent((5, 40, 40), continuous=3, branches=[2]),
    "GridWorldColab.onnx": agent((3, 64, 84), branches=[5]),
    "Hallway.onnx": agent(105, 3, branches=[5]),
    "Pyramids.onnx": agent(56, 56, 56, 4, branches=[5]),
    "Sorter.onnx": agent((20, 23), 10, 8, branches=[3, 3, 3]),
    "user_asteroids.onnx": agent(244, 6, branches=[2, 3, 2]),
    "user_volleyball.onnx": agent(11, branches=[3, 3, 3, 2]),
    "test_models/continuous2vis8vec2action_v1_0.onnx": agent((3, 20, 21), 8, (3, 22, 20), continuous=2),
    "test_models/deterContinuous2vis8vec2action_v2_0.onnx": agent(8, continuous=2),
    "test_models/deterDiscrete1obs3action_v2_0.onnx": agent(20, branches=[3]),
    OBSOLETE: agent((3, 20, 21), branches=[2, 3]),
    "test_models/discrete1vis0vec_2_3action_v1_0.onnx": agent((3, 20, 21), branches=[2, 3]),
    "test_models/discrete_rank2_vector_v2_0.onnx": agent((20, 23), 10, 8, branches=[3, 3, 3]),
    "test_models/hybrid0vis53vec_3c_2daction_v1_0.onnx": agent(49, 4, continuous=3, branches=[2]),
    "test_models/hybrid0vis8vec_2c_2_3d_v2_0.onnx": agent(8, continuous=2, branches=[2, 3]),
    "../runs/3dball_0.30/3DBall/3DBall-511255.onnx": agent(8, continuous=2),
}


class Graph:
    """Builds a model piece by piece. Each method returns the graph."""

    def __init__(self, version=3, memory=0, opset=9):
        self.inputs, self.outputs, self.nodes, self.weights, self.opset = {}, {}, [], {}, opset
        self.constant("version_number", [version]).constant("memory_size", [memory])

    def input(self, name, *shape, batch="batch", kind=TensorProto.FLOAT):
        self.inputs[name] = helper.make_tensor_value_info(name, kind, [batch, *shape])
        return self

    def weight(self, name, values, dtype=np.float32):
        self.weights[name] = numpy_helper.from_array(np.array(values, dtype), name)
        return self

    def constant(self, name, values, dtype=np.float32):
        self.weight(name, values, dtype)
        return self.expose(name, self.weights[name].data_type)

    def node(self, operator, inputs, name, **attributes):
        self.weights.pop(name, None)
        self.nodes = [node for node in self.nodes if node.output[0] != name]
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return self

    def expose(self, name, kind=TensorProto.FLOAT):
        self.outputs[name] = helper.make_tensor_value_info(name, kind, None)
        return self

    def output(self, operator, inputs, name, kind=TensorProto.FLOAT, **attributes):
        return self.node(operator, inputs, name, **attributes).expose(name, kind)

    def without(self, *names):
        for name in names:
            self.inputs.pop(name, None)
            self.outputs.pop(name, None)
        return self

    def model(self):
        inputs, outputs, weights = (list(each.values()) for each in (self.inputs, self.outputs, self.weights))
        graph = helper.make_graph(self.nodes, "test", inputs, outputs, weights)
        return helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", self.opset)])


def echo(name, *shape, **options):
    """A model whose continuous actions are one of its inputs, flattened."""
    graph = Graph(**options).input(name, *shape).output("Flatten", [name], "continuous_actions")
    return graph.constant("continuous_action_output_shape", [np.prod(shape)])
