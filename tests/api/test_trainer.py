import json
import signal
import threading
from collections import Counter

import numpy as np
import pytest
import torch

import mlrl
from mlrl import Ended, Evaluated, InputError, MlrlError, Snapshot, Started, Status, Stop, Trainer
from mlrl.cli.main import main
from mlrl.export.check import check_model
from mlrl.export.loading import load_model
from mlrl.training.checkpoints.saved_run import SavedRun
from tests.support.players import editor, free_port
from tests.support.runs import settings_of
from tests.support.toys import Cue, tiny

ENDLESS = {"trainer.max_steps": 10**9, "eval.interval": 0}


def summary(trainer):
    return json.loads((trainer.folder / "summary.json").read_text())


def of_kind(kind, events):
    return [event for event in events if isinstance(event, kind)]


def test_every_public_name_loads():
    assert all(getattr(mlrl, name).__name__ == name for name in mlrl.__all__)
    assert not hasattr(mlrl, "Traner")


def test_it_trains_tests_acts_runs_and_exports():
    events = []
    with tiny({"trainer.max_steps": 800}, listeners=[events.append]) as trainer:
        status = trainer.train()
        assert (status.step, status.stop_reason, trainer.behaviors) == (800, "max_steps", ["Agent"])
        assert (trainer.folder / "Agent.onnx").exists()
        tested = trainer.test()
        assert (tested.score, tested.returns, tested.accuracy) == (4, [4] * 4, None)
        assert len(trainer.test(episodes=7).returns) == 7
        assert trainer.test(10).returns == [4, 4]
        assert [trainer.act([-1]), trainer.act([1]), trainer.act([1], mask=[True, False])] == [0, 1, 0]
        actions = trainer.run(9)
        assert len(actions) == 9 and set(actions) == {0, 1}
        assert trainer.export() == trainer.folder / "Agent-800.onnx"
        model = load_model(trainer.export("models/cue.onnx"))
        assert trainer.status.step == 800
    assert not check_model(model, SavedRun.open(trainer.folder).spec("Agent"))
    assert summary(trainer)["stop_reason"] == "max_steps"
    assert summary(trainer)["behaviors"]["Agent"]["score"] == 4
    assert [event.step for event in of_kind(Evaluated, events)] == [200, 400, 600, 800]
    assert isinstance(events[0], Started) and of_kind(Ended, events) == events[-1:]


def test_it_is_made_from_overrides_or_from_settings():
    words = ["trainer=PG.ST", "env=basic", "tracking=none", "trainer.batch_size=7"]
    for config in (words, [words[:2], *words[2:]], [settings_of(*words)]):
        with Trainer(*config) as trainer:
            assert (trainer.settings.trainer.batch_size, trainer.behaviors) == (7, ["Basic"])


def test_it_trains_for_steps_episodes_or_updates():
    with tiny() as trainer:
        assert (trainer.train(40).step, trainer.train(steps=20).step) == (40, 60)
        before = trainer.status
        assert trainer.train(episodes=8).episodes == before.episodes + 8
        before = trainer.status
        assert trainer.train(updates=3).updates == before.updates + 3
        assert trainer.update().updates == before.updates + 4
        assert trainer.status.stop_reason == "updates"
    assert (summary(trainer)["status"], summary(trainer)["stop_reason"]) == ("finished", "closed")
    assert (trainer.folder / "Agent.onnx").exists()


def test_short_calls_past_the_end_still_learn():
    with tiny() as trainer:
        assert trainer.train().learning_rate < 0.002
        assert trainer.train().step == 400
        status = trainer.train(64)
        assert (status.step, status.max_steps) == (464, 800) and status.learning_rate > 0.008
        assert trainer.train(400).max_steps == 864


def test_training_in_parts_with_other_calls_between_changes_nothing():
    with tiny({"eval.deterministic": False}) as whole:
        whole.train()
        expected = whole.export().read_bytes()
    with tiny({"eval.deterministic": False}) as parts:
        parts.train(100)
        parts.test(), parts.act([1]), parts.run(5), parts.update()
        parts.train()
        assert parts.export().read_bytes() == expected


class Counting(Cue):
    """Its episodes return 4, 12, 8, 0 and 4."""

    episode = -1

    def reset(self, *, seed=None, options=None):
        self.episode += 1
        return super().reset(seed=seed)

    def step(self, action):
        obs, _, *rest = super().step(action)
        return obs, [1, 3, 2, 0, 1, 0][self.episode], *rest


@pytest.mark.parametrize(("headline", "reward"), [("latest", 4), ("average", 6), ("maximum", 12)])
def test_the_status_and_its_headline(headline, reward):
    events, config = [], {"trainer.batch_size": 8, "trainer.learning_rate_schedule": "constant"}
    watch = {"listeners": [events.append], "headline": headline, "snapshot_episodes": 5}
    with tiny(config, env=Counting(), **watch) as trainer:
        assert (trainer.status.step, trainer.status.loss, trainer.status.reward) == (0, None, None)
        status = trainer.train(episodes=5)
    assert (status.step, status.max_steps, status.episodes, status.updates) == (21, 400, 5, 2)
    assert (status.latest_reward, status.average_reward, status.maximum_reward) == (4, 6, 12)
    assert (status.reward, status.step_reward, status.environments) == (reward, 1, 1)
    assert (status.learning_rate, status.loss) == (0.02, status.metrics["Losses/Policy Loss"])
    assert 0 <= status.greedy_share <= 1 and status.exploration_rate is None
    assert [each.latest_reward for each in of_kind(Status, events)] == [4, 12, 8, 0, 4]
    assert [each.path.name for each in of_kind(Snapshot, events)] == [
        f"Agent-000000021-{headline}={reward}.pt"
    ]


def test_a_snapshot_can_be_exported_and_started_from():
    events = []
    with tiny(listeners=[events.append], snapshot_steps=200) as trainer:
        trainer.train(400)
        model = trainer.export().read_bytes()
    snapshots = of_kind(Snapshot, events)
    assert [each.status.step for each in snapshots] == [200, 400]
    with tiny({"run.init_from": str(snapshots[-1].path)}) as second:
        assert second.export().read_bytes() == model
    assert main(["export", str(snapshots[0].path)]) == 0


def test_the_best_policy_can_be_used_in_place_of_the_latest():
    with tiny({"trainer.max_steps": 1000, "eval.interval": 400}) as trainer:
        assert trainer.export(best=True).name == "Agent-0.onnx"
        trainer.train(500)
        best, latest = trainer.export(best=True), trainer.export()
        assert (best.name, latest.name) == ("Agent-400.onnx", "Agent-500.onnx")
        assert best.read_bytes() != latest.read_bytes()


def test_a_listener_stops_it_and_it_goes_on():
    def enough(event):
        return Stop("enough") if isinstance(event, Status) and event.episodes == 8 else None

    with tiny(listeners=[enough]) as trainer:
        assert (trainer.train().stop_reason, trainer.status.episodes) == ("enough", 8)
        assert (trainer.train().stop_reason, trainer.status.step) == ("max_steps", 400)


def test_a_listener_may_test_and_close():
    scores = []

    def listen(event):
        if isinstance(event, Status) and event.updates:
            scores.append(trainer.test(episodes=1).score)
            trainer.close()

    trainer = tiny(ENDLESS, listeners=[listen])
    assert trainer.train().updates == len(scores) == 1
    assert summary(trainer)["stop_reason"] == "closed"


@pytest.mark.parametrize("method", ["stop", "close"])
def test_another_thread_ends_the_training(method):
    under_way, results = threading.Event(), []
    with tiny(ENDLESS, listeners=[lambda event: isinstance(event, Status) and under_way.set()]) as trainer:
        thread = threading.Thread(target=lambda: results.append(trainer.train()), daemon=True)
        thread.start()
        assert under_way.wait(60) and trainer.status.step > 0
        getattr(trainer, method)()
        thread.join(60)
        assert results[0].stop_reason == "interrupted"
        if method == "stop":
            assert trainer.train(4).step == results[0].step + 4
    assert summary(trainer)["behaviors"]["Agent"]["steps"] == trainer.status.step


def test_a_stop_that_comes_early_is_not_lost():
    with tiny(ENDLESS) as trainer:
        trainer.stop()
        assert (trainer.train().step, trainer.train(4).step) == (0, 4)


def test_closing_is_safe_to_repeat_and_gives_everything_back():
    events, game, threads = [], Cue(), torch.get_num_threads()
    trainer = tiny({"run.threads": threads + 1}, env=game, listeners=[events.append])
    trainer.train(4)
    trainer.close()
    trainer.close()
    assert game.closed and len(of_kind(Ended, events)) == 1 and torch.get_num_threads() == threads
    assert trainer.status.step == 4
    for call in (trainer.train, trainer.test, trainer.export):
        with pytest.raises(MlrlError, match="closed"):
            call()
    with tiny({"run.id": trainer.folder.name, "run.resume": True}) as resumed:
        assert resumed.train(4).step == 8


def test_a_finished_run_that_is_only_used_keeps_its_score():
    again, events = {"run.id": "run", "run.resume": True}, []
    with tiny({"run.id": "run"}) as first:
        first.train()
    before = summary(first)
    with tiny(again, listeners=[events.append]) as used:
        used.act([1]), used.test()
    assert summary(used) == events[-1].summary == before and "score" in before["behaviors"]["Agent"]
    with tiny(again) as trained:
        trained.train(4)
    assert summary(trained)["behaviors"]["Agent"]["steps"] == 404
    (trained.folder / "summary.json").write_text("{")
    tiny(again).close()
    assert summary(trained)["stop_reason"] == "closed"


def test_a_run_with_opponents_is_tested_by_its_win_rate():
    config = {"env.name": "soccer", "env.agents": 8, "eval.max_steps": 2, "eval.opponents": ["random"]}
    with tiny(config) as trainer:
        tested = trainer.test(episodes=2)
        assert (tested.kind, tested.score) == ("win_rate", 0.5) and tested.outputs
        assert trainer.test(8).kind == "return"


def test_ctrl_c_saves_and_then_reaches_the_program():
    def press(event):
        if isinstance(event, Status) and event.episodes == 4:
            signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), tiny(ENDLESS, listeners=[press]) as trainer:
            trainer.train()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert summary(trainer)["status"] == "interrupted"
    assert SavedRun.open(trainer.folder).state["trainees"]["Agent"]["step"] == trainer.status.step


def test_a_failure_of_the_game_is_recorded_and_raised_as_it_is():
    class Broken(Cue):
        def step(self, action):
            raise ZeroDivisionError("the game broke")

    events = []
    with pytest.raises(ZeroDivisionError), tiny(env=Broken, listeners=[events.append]) as trainer:
        trainer.train()
    assert [event.status for event in of_kind(Ended, events)] == ["failed"]
    assert summary(trainer)["error"] == "the game broke"


def test_one_environment_object_serves_for_training_and_testing():
    with tiny({"trainer.max_steps": 600, "reward_signal.extrinsic.gamma": 0.5}, env=Cue()) as trainer:
        trainer.train(102)
        assert len(trainer.test(episodes=3).returns) == 3
        assert trainer.train().maximum_reward == trainer.test().score == 4
    assert summary(trainer)["behaviors"]["Agent"]["score_from"] == "training"


def test_the_host_converts_outputs_and_measures_accuracy():
    def share_left(tested):
        return Counter(tested.outputs)["left"] / len(tested.outputs)

    with tiny(convert=["left", "right"].__getitem__, accuracy=share_left) as trainer:
        assert trainer.act([1], mask=[False, True]) == "right"
        assert set(trainer.run(5)) <= {"left", "right"}
        tested = trainer.test(8)
        assert tested.accuracy == trainer.status.accuracy == tested.outputs.count("left") / 8
        assert trainer.train(4).accuracy is None


def test_a_pettingzoo_game_has_several_behaviors():
    adversary = pytest.importorskip("mpe2.simple_adversary_v3")
    with tiny(env=lambda: adversary.parallel_env(max_cycles=3)) as trainer:
        trainer.train(30)
        assert {name: trainer.status_of(name).step for name in trainer.behaviors} == {
            "adversary": 10,
            "agent": 20,
        }
        assert trainer.act(np.zeros(10), behavior="agent") in range(5)
        assert len(trainer.test(episodes=2, behavior="agent").returns) == 2
        with pytest.raises(InputError, match="Did you mean 'agent'"):
            trainer.status_of("agnet")


def test_memory_lasts_from_one_act_to_the_next():
    config = {"env.name": "3dball", "eval.deterministic": True, "network.memory.sequence_length": 4}
    with tiny(config) as trainer:
        first, second = trainer.act(np.ones(8)), trainer.act(np.ones(8))
        assert first.shape == (2,) and (first != second).all()
        assert (trainer.act(np.ones(8), first=True) == first).all()


def test_it_drives_the_unity_editor():
    with (
        editor("basic") as port,
        tiny({"env.name": "unity", "env.port": port, "eval.max_steps": 9}) as trainer,
    ):
        assert trainer.behaviors == ["Basic"]
        assert trainer.act(np.eye(20)[10], mask=[0, 0, 1]) == 2
        trainer.update()
        assert len(trainer.test().returns) == 4 and len(trainer.run(30)) == 30
        assert trainer.update().updates == 2


def test_closing_does_not_wait_for_an_editor_that_never_comes():
    trainer, errors = tiny({"env.name": "unity", "env.port": free_port()}), []

    def train():
        try:
            trainer.train()
        except MlrlError as error:
            errors.append(error)

    thread = threading.Thread(target=train, daemon=True)
    thread.start()
    thread.join(0.3)
    trainer.close()
    thread.join(60)
    assert len(errors) == 1 and summary(trainer)["behaviors"] == {}


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: tiny(headline="best"), "'latest', 'average' or 'maximum'"),
        (lambda: tiny(snapshot_steps=0), "snapshot_steps=0"),
        (lambda: tiny(listeners=print), "list of functions"),
        (lambda: tiny(convert={0: "left"}), "`convert` should be a function"),
        (lambda: tiny({"trainer.learning_rat": 1}), "Did you mean 'learning_rate'"),
        (lambda: tiny({"tuned": "auto"}), "needs overrides"),
        (lambda: tiny(env="CartPole-v1"), "or a function or class that makes one"),
        (lambda: tiny(env=dict), "the function made {}"),
        (lambda game=Cue(): tiny({"env.num_envs": 2}, env=lambda: game), "one object twice"),  # noqa: B008
        (lambda: tiny({"env.num_envs": 2}, env=Cue()), "cannot be copied"),
        (lambda: tiny({"env.name": "basic"}, env=Cue), "leave it out"),
        (lambda: tiny(env=Cue, data="abc"), "not both"),
        (lambda: tiny(vocabulary="abc"), "needs `data`"),
        (lambda: Trainer("trainer=dqn", {"seed": 1}), "or one dict"),
    ],
)
def test_bad_arguments(make, words):
    with pytest.raises(InputError, match=words):
        make()


def test_bad_calls_leave_it_usable():
    with tiny() as trainer:
        for call, words in [
            (lambda: trainer.train(0), "steps=0"),
            (lambda: trainer.train(5, episodes=5), "together with steps"),
            (lambda: trainer.act([1, 2]), r"does not fit observations \[1\]"),
            (lambda: trainer.act([np.nan]), "NaN"),
            (lambda: trainer.act([1], mask=[True]), "1 entries"),
            (lambda: trainer.run(3, "abc"), "prompt"),
        ]:
            with pytest.raises(InputError, match=words):
                call()
        assert trainer.train(4).step == 4
