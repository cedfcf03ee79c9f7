import numpy as np
import onnxruntime
import pytest

from mlrl.core.steps import Actions


@pytest.fixture
def unity_actor(unity_files):
    """Sampled actions from a model that was trained in the real Unity scene."""

    def load(name):
        onnxruntime.set_seed(0)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(unity_files / "models" / name, options)

        def act(spec, decisions):
            inputs, none = {"obs_0": decisions.obs[0]}, np.zeros((len(decisions), 0))
            if spec.actions.continuous:
                return Actions(session.run(["continuous_actions"], inputs)[0], none.astype(np.int64))
            inputs["action_masks"] = decisions.action_mask.astype(np.float32)
            return Actions(none, session.run(["discrete_actions"], inputs)[0].astype(np.int64))

        return act

    return load
