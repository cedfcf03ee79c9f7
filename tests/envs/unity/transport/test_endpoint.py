"""Which connections an endpoint accepts, and how the Editor connects and disconnects."""

import socket
import threading
import time
from contextlib import suppress
from itertools import islice
from uuid import UUID

import grpc
import numpy as np
import psutil
import pytest

from mlrl.core.errors import EnvironmentClosed, MlrlError
from mlrl.envs.unity.protocol.messages import Command
from mlrl.envs.unity.side_channels import write_frame
from mlrl.envs.unity.transport import endpoint, handle
from mlrl.envs.unity.transport.server import addresses_of, is_connected
from tests.support.wire import answer, brain, frames, header, hello, info, infos


def refused(stranger, message):
    stranger.call(message)
    return stranger.pending.exception(60) is not None


def test_a_large_message_gets_through(game):
    assert game.step([info(0)], [brain()], write_frame(UUID(int=0), bytes(5 << 20))).steps


def test_a_port_in_use_is_never_shared(start, port):
    start(port=port)
    with pytest.raises(MlrlError, match=f"port {port} is in use"):
        start(port=port)


def test_the_port_is_free_again_after_closing(game, start, dial, port):
    game.env.close()
    game.env.close()
    assert dial(start(port=port)).connect()[1].header.status == 200


def test_closing_leaves_no_thread_or_socket(start, dial, port):
    def cycle():
        game = dial(start(port=port))
        game.connect()
        game.call(header())  # Closing may come before this call, during it, or after it.
        game.env.close()
        game.channel.close()

    for _ in range(10):
        cycle()
    for thread in threading.enumerate():
        if thread.name == "mlrl-unity":
            thread.join(30)
            assert not thread.is_alive()
    assert not [each for each in psutil.Process().net_connections() if each.laddr.port == port]


def test_only_loopback_is_bound_and_localhost_may_be_either_address(start, dial, port):
    env = start(port=port)
    listening = [each for each in psutil.Process().net_connections() if each.status == "LISTEN"]
    bound = {each.laddr.ip.removeprefix("::ffff:") for each in listening if each.laddr.port == port}
    assert bound == set(addresses_of("localhost")) <= {"127.0.0.1", "::1"}
    assert dial(env, host="[::1]" if "::1" in bound else "127.0.0.1").connect()[1].header.status == 200


def test_garbage_on_the_port_never_ends_the_run(start, dial, port):
    env = start(port=port)
    game, stranger, rng = dial(env), dial(env), np.random.default_rng(0)

    def harass(*messages):
        preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
        for noise in (b"", b"GET / HTTP/1.1\r\n\r\n", rng.bytes(5000), preface + rng.bytes(5000)):
            with socket.create_connection(("127.0.0.1", port)) as raw, suppress(ConnectionError):
                raw.sendall(noise)
        with pytest.raises(grpc.RpcError):
            stranger.channel.unary_unary("/another.Service/Method")(b"", timeout=60)
        for message in (
            b"",
            b"\xff\xff",
            rng.bytes(300),
            header(400),
            infos([info(9)], [brain()]),
            *messages,
        ):
            assert refused(stranger, message)

    harass()
    game.connect()
    frame = game.ask([info(0)], [brain()])
    harass(hello(), hello("0.1.0"))
    answer(env, frame)
    game.reply()
    harass(hello("0.1.0"))
    frame = game.step([info(0, done=True)])
    assert frame.steps["Ball"].terminated.tolist() == [True] and not frame.lost


def test_a_call_that_is_never_finished_blocks_nobody(game, dial):
    def endless():
        yield from ()
        while not done:
            time.sleep(0.05)

    done = False
    stranger = dial(game.env).channel.stream_unary("/communicator_objects.UnityToExternalProto/Exchange")
    calls = [stranger.future(endless()) for _ in range(20)]
    assert game.step([info(0)], [brain()]).steps
    assert not any(call.done() for call in calls)
    done = True


def test_the_editor_has_a_port_of_its_own(start, dial, port, monkeypatch):
    assert handle.EDITOR_PORT == 5004
    monkeypatch.setattr(handle, "EDITOR_PORT", port)
    assert dial(start()).connect()[1].header.status == 200


def test_no_editor_is_an_error_that_says_to_press_play(start, port, caplog):
    env = start(port=port, timeout_wait=0.05)
    assert f"Listening on port {port}. Press Play" in caplog.text
    with pytest.raises(MlrlError, match=f"no connection from the Unity Editor on port {port}"):
        list(frames(env))


def test_a_paused_editor_gives_empty_frames_and_never_times_out(game, caplog):
    game.step([info(0)], [brain()])
    object.__setattr__(game.env._settings, "timeout_wait", 0.05)
    assert not any(frame.steps or frame.lost for frame in islice(frames(game.env), 30))
    assert caplog.text.count("in case the Editor is paused") == 1
    assert game.env.seconds()["game"] > 0.2 and set(game.env.seconds()) == {"game", "transport"}
    assert game.step([info(0, done=True)]).steps["Ball"].terminated


def test_a_game_can_reconnect_after_its_connection_closes(game, dial, port):
    game.step([info(0)], [brain()])
    peer = game.env._players[0].endpoint._peer
    assert is_connected(peer, port)
    game.channel.close()
    next(frame for frame in frames(game.env) if not is_connected(peer, port))
    assert refused(dial(game.env), b"")
    assert dial(game.env).step([info(0, done=True)]).steps["Ball"].terminated


def test_stopping_play_is_answered_so_that_the_editor_does_not_freeze(game):
    game.step([info(0)], [brain()])
    with pytest.raises(EnvironmentClosed, match="left Play mode"):
        game.exchange(header(400))
    assert game.reply().header.status == 400


def test_closing_tells_the_game_to_quit(game):
    game.ask([info(0)], [brain()])
    game.env.close()
    reply = game.reply()
    assert (reply.header.status, reply.unity_input.rl_input.command) == (400, Command.QUIT)


def test_an_editor_that_crashed_can_come_back(game, dial, monkeypatch):
    (before,) = game.step([info(0)], [brain()]).steps["Ball"].agent
    game.channel.close()
    monkeypatch.setattr(endpoint, "_TAKEOVER_SECONDS", -1)
    again = dial(game.env)
    assert refused(again, hello("0.1.0"))
    again.call(hello())
    assert next(frame.lost for frame in frames(game.env) if frame.lost) == [before]
    again.reply()
    assert again.exchange(header()).unity_input.rl_input.command == Command.RESET
    assert again.step([info(0)], [brain()]).steps["Ball"].agent != before
