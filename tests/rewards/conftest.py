import pytest

from mlrl.demos import DemoWriter
from mlrl.envs.builtin.pyramids import PyramidsSettings
from tests.support.pyramids import guide


@pytest.fixture(scope="session")
def guided(tmp_path_factory):
    """A recording of about ten perfect episodes of pyramids."""
    path, env = tmp_path_factory.mktemp("demos") / "Guide.demo", PyramidsSettings(agents=1).build(0)
    with path.open("wb") as file, DemoWriter(file, env.behavior, env.spec) as writer:
        for _ in range(300):
            steps = env.receive().steps[env.behavior]
            actions = guide(env)(env.spec, steps)
            writer.record(steps, actions[[0] * len(steps)])
            env.send({env.behavior: actions})
    return path
