"""Unity's messages written field by field, and a game that sends them one call at a time."""

import io
import time

import grpc
import numpy as np
from PIL import Image

from mlrl.envs.unity.protocol.messages import UnityMessage
from tests.support.playing import random_actor

PATH = "/communicator_objects.UnityToExternalProto/Exchange"
KEY = "Ball?team=0"


def floats(values, shape=None, **fields):
    return {"shape": shape or np.shape(values), "float_data": {"data": np.ravel(values).tolist()}, **fields}


def pngs(*pictures, shape, **fields):
    """Each picture is uint8 [H, W, 3]."""
    files = [io.BytesIO() for _ in pictures]
    for picture, file in zip(pictures, files, strict=True):
        Image.fromarray(picture).save(file, "PNG")
    data = b"".join(file.getvalue() for file in files)
    return {"shape": shape, "compression_type": 1, "compressed_data": data, **fields}


def info(agent, *observations, **fields):
    """By default the agent observes its own id."""
    return {"id": agent, "observations": observations or [floats([agent])], **fields}


def brain(key=KEY, continuous=1, branches=()):
    spec = {
        "num_continuous_actions": continuous,
        "num_discrete_actions": len(branches),
        "discrete_branch_sizes": branches,
    }
    return {"brain_name": key, "action_spec": spec}


def hello(api="1.5.0", package="3.0.0"):
    handshake = {"name": "AcademySingleton", "communication_version": api, "package_version": package}
    return UnityMessage(header={"status": 200}, unity_output={"rl_initialization_output": handshake})


def header(status=200):
    return UnityMessage(header={"status": status})


def infos(lists, brains=(), side_channel=b""):
    """`lists` is by key, or one list for `KEY`."""
    lists = lists if isinstance(lists, dict) else {KEY: lists}
    output = {"agentInfos": {key: {"value": value} for key, value in lists.items()}}
    message = UnityMessage(
        header={"status": 200}, unity_output={"rl_output": output | {"side_channel": side_channel}}
    )
    for each in brains:
        message.unity_output.rl_initialization_output.brain_parameters.add(**each)
    return message


def answer(env, frame):
    """Send random actions."""
    deciding = {name: steps[~steps.ending] for name, steps in frame.steps.items()}
    env.send({name: random_actor()(env.specs[name], steps) for name, steps in deciding.items() if len(steps)})


def frames(env, seconds=120):
    """Answered frames, empty ones too, until the caller has seen enough."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        frame = env.receive()
        answer(env, frame)
        yield frame
    raise TimeoutError("the awaited frame never came")


class Game:
    """One connection to `env`, which listens on `port`."""

    def __init__(self, env, port, host="127.0.0.1"):
        self.env = env
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        self.channel = grpc.insecure_channel(f"{host}:{port}", options)
        self.pending = None

    def call(self, message):
        data = message if isinstance(message, bytes) else message.SerializeToString()
        self.pending = self.channel.unary_unary(PATH, None, UnityMessage.FromString).future(data)

    def reply(self):
        return self.pending.result(60)

    def exchange(self, message):
        """A call that the environment answers without asking for actions."""
        self.call(message)
        for frame in frames(self.env):
            assert not frame.steps
            if self.pending.done():
                return self.reply()
        raise AssertionError

    def connect(self, **versions):
        """The replies of the handshake."""
        return self.exchange(hello(**versions)), self.exchange(header())

    def ask(self, *arguments, **options):
        """Send `infos`, and return their frame unanswered."""
        self.call(infos(*arguments, **options))
        for _ in range(6000):
            frame = self.env.receive()
            if frame.steps:
                return frame
            self.env.send({})
        raise TimeoutError("the agents never arrived")

    def step(self, *arguments, **options):
        """Send `infos`, and return their frame once it is answered."""
        frame = self.ask(*arguments, **options)
        answer(self.env, frame)
        self.reply()
        return frame
