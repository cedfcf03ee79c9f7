import json
import math
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from benchmarks.sequences import prose, seasons
from mlrl import InputError
from mlrl.cli.main import main
from mlrl.networks.body import NetworkSettings
from mlrl.networks.compute import Compute
from mlrl.networks.policy import PolicyActor
from mlrl.sequences.data import Changes, SequenceData, Vocabulary
from mlrl.sequences.network import SequencePolicy
from mlrl.training.checkpoints.saved_run import SavedRun
from tests.support.imitation import report
from tests.support.toys import tiny

SMALL = {
    "trainer.name": "sequence",
    "trainer.max_steps": 8000,
    "trainer.batch_size": 128,
    "trainer.sequence_length": 8,
    "eval.interval": 4000,
}
UNTRAINED = {"trainer.max_steps": 128, "trainer.learning_rate": 0}
VERSE = "aabbcc " * 40


def on_file(run, env, text, config=()):
    Path(f"{run}.txt").write_text(text, encoding="utf-8")
    with tiny(SMALL | {"run.id": run, "env.name": env, "env.path": f"{run}.txt"} | dict(config)) as trainer:
        trainer.train()
    return json.loads((trainer.folder / "summary.json").read_text())["behaviors"][env]


def test_the_bigram_baseline():
    """In 0 1 0 1 0 0, a 0 is followed three times, by two kinds. Alone, 0, 1 and 2 have 5/9, 3/9 and 1/9."""
    losses = Vocabulary("tokens", (0, 1, 2)).baseline_losses(
        np.array([0, 1, 0, 1, 0, 0]), np.array([0, 0, 0, 2]), np.array([0, 1, 2, 1])
    )
    np.testing.assert_allclose(np.exp(-losses), [(1 + 10 / 9) / 5, (2 + 6 / 9) / 5, 2 / 9 / 5, 3 / 9])


def test_buckets_and_scales_come_from_the_training_part_alone():
    data = SequenceData.of(np.array([*range(16), 50, 60, 70, 80], float), "data", 0.2, buckets=4)
    assert (data.train_size, data.vocabulary.tokens) == (16, (0, 5, 10, 15))
    assert (data.held_out(final=False), data.held_out(final=True)) == (range(16, 18), range(18, 20))
    assert data.vocabulary.encode([-9, 2.4, 2.6, 80]).tolist() == [0, 0, 1, 3]
    changes = Changes.of_numbers(np.array([10.0, 12, 10]))
    assert changes.encode([10, 12, 9]).tolist() == [0, 1, -1.5]
    assert changes.decode(np.array([1, -1.5]), [10, 12]) == [12, 9]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_sequence_beats_a_bigram_model_on_prose(seed):
    config = {"trainer.max_steps": 120_000, "trainer.batch_size": 512, "trainer.sequence_length": 16}
    more = {"network.hidden_units": 48, "eval.interval": 0, "seed": seed}
    figures = on_file("run", "text", prose()[:100_000], config | more)["held_out"]
    assert figures["loss"] < figures["baseline_loss"] - 0.1


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_sequence_simple_beats_repeating_the_last_value(seed):
    config = {"trainer.name": "sequence_simple", "trainer.max_steps": 20_000, "trainer.sequence_length": 16}
    figures = on_file("run", "series", seasons(), config | {"seed": seed})["held_out"]
    assert figures["loss"] < 0.7 * figures["baseline_loss"]


def test_nothing_is_learnt_about_a_random_walk():
    """A model that saw the item which it predicts would do far better."""
    walk = np.random.default_rng(0).normal(size=3000).cumsum()
    figures = on_file("run", "series", "\n".join(map(str, walk)), {"trainer.name": "sequence_simple"})
    assert figures["held_out"]["loss"] == pytest.approx(figures["held_out"]["baseline_loss"], rel=0.1)


def test_a_text_run_is_sampled_scored_and_exported_with_its_vocabulary(capsys):
    summary = on_file("run", "text", VERSE.replace("c", "é"))
    assert summary["held_out"]["accuracy"] == 1
    assert report(capsys, "eval", "run")["behaviors"]["text"]["mean"] == pytest.approx(summary["score"])
    notes = {each.key: each.value for each in onnx.load("outputs/run/text.onnx").metadata_props}
    assert json.loads(notes["mlrl.coding"]) == {"kind": "characters", "tokens": list(" abé")}

    Path("run.txt").unlink()
    assert main(["sample", "run", "--prompt", "aabb", "-n", "10", "--temperature", "0"]) == 0
    assert capsys.readouterr().out == "aabbéé aabbéé \n"
    assert report(capsys, "sample", "run", "-n", 3, "--temperature", 0)["items"] == list("aab")
    hot = [report(capsys, "sample", "run", "--temperature", 9, "--seed", n)["items"] for n in (1, 1, 2)]
    assert len(hot[0]) == 200 and hot[0] == hot[1] != hot[2]
    assert main(["sample", "run", "--prompt", "z"]) == 2
    assert "'z' is not among the model's 4 characters" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["sequence", "sequence_simple"])
def test_a_series_run_goes_on_from_a_prompt_in_float64(name, capsys):
    table = "day;level\n" + "".join(f"{day};{day % 4},5\n" for day in range(200))
    config = {
        "trainer.name": name,
        "env.column": "level",
        "precision": "float64",
        "trainer.max_steps": 16_000,
    }
    on_file("run", "series", table, config)
    items = report(capsys, "sample", "run", "--prompt", "2.5 3.5, 0.5 1.5", "-n", 4, "--temperature", 0)[
        "items"
    ]
    assert items == pytest.approx([2.5, 3.5, 0.5, 1.5], abs=0.3)
    assert main(["sample", "run", "--prompt", "1 two"]) == 2
    assert "finite numbers" in capsys.readouterr().err


def test_a_game_cannot_be_sampled(capsys):
    with tiny({"run.id": "game"}) as trainer:
        trainer.train(4)
    assert main(["sample", "game"]) == 2
    assert "plays a game" in capsys.readouterr().err
    assert main(["sample", "outputs/game/Agent.onnx"]) == 2
    assert "is an exported model" in capsys.readouterr().err


def test_shared_tokens_keep_their_rows_in_another_vocabulary(caplog):
    on_file("old", "text", "bcd" * 30, {"trainer.max_steps": 512})
    on_file("new", "text", "abdef" * 30, UNTRAINED | {"run.init_from": "old"})
    assert "had 3 tokens, and now has 5. The 2 that are in both" in caplog.text
    assert "do not fit" not in caplog.text
    old, new = (SavedRun.open(run).policy("text", "last") for run in ("old", "new"))
    assert new.coding.tokens == tuple("abdef")
    for key, before in old.named_parameters():
        now = new.get_parameter(key)
        resized = "embedding" in key or "logits" in key
        assert torch.equal(now[[1, 2]], before[[0, 2]]) if resized else torch.equal(now, before)


def test_a_resume_is_exact_and_needs_the_same_vocabulary():
    config = SMALL | {"trainer.max_steps": 1024}
    with tiny(config, data=VERSE) as whole:
        whole.train()
    with tiny(config | {"run.id": "parts"}, data=VERSE) as first:
        first.train(updates=3)
    again = config | {"run.id": "parts", "run.resume": True}
    with pytest.raises(InputError, match="another vocabulary"):
        tiny(again, data=VERSE.upper())
    with tiny(again, data=VERSE) as second:
        second.train()
    (ours,), (theirs,) = (each.folder.glob("*.onnx") for each in (whole, second))
    assert ours.read_bytes() == theirs.read_bytes()


def test_the_host_supplies_tokens_and_their_vocabulary(capsys):
    notes, vocabulary = ["do", "do", "re", 5] * 50, [5, "re", "do", "unused"]
    with tiny(SMALL | {"run.id": "run"}, data=notes, vocabulary=vocabulary, convert=repr) as trainer:
        assert trainer.train().accuracy > 0.9
        assert trainer.act(["do", "do"]) == "'re'"
        assert trainer.run(3, "re", temperature=0) == ["5", "'do'", "'do'"]
        tested = trainer.test()
        assert tested.targets == notes[-20:] and tested.outputs == list(map(repr, tested.targets))
        assert tested.score == -tested.loss > -0.1 and trainer.status.accuracy == 1
        assert len(trainer.test(5).outputs) == 5
        for call in (trainer.train, trainer.test):
            with pytest.raises(InputError, match="episodes"):
                call(episodes=1)
    assert SavedRun.open("run").policy("host_sequence").coding.tokens == tuple(vocabulary)
    assert report(capsys, "sample", "run", "--prompt", "re 5", "-n", 1, "--temperature", 0)["items"] == ["do"]


def test_the_host_supplies_numbers():
    with tiny(SMALL | {"trainer.name": "sequence_simple"}, data=np.arange(100) * 0.5) as trainer:
        trainer.train()
        tested = trainer.test()
        assert tested.outputs == pytest.approx(tested.targets, abs=0.05)
        assert trainer.run(2, [1000, 1000.5]) == pytest.approx([1001, 1001.5], abs=0.1)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"data": "short"}, "5 items. At least 16"),
        ({"data": Path("poems.txt")}, "should hold the items themselves"),
        ({"data": [1.0, math.nan] * 20}, r"data\[1\] is nan"),
        ({"data": [[1, 2]] * 20}, "strings or finite numbers"),
        ({"data": "abc" * 20, "vocabulary": "ab"}, "'c' is not among"),
    ],
)
def test_bad_data(arguments, words):
    with pytest.raises(InputError, match=words):
        tiny(SMALL, **arguments)


def test_a_prompt_is_one_item_or_any_iterable_of_them():
    with tiny(SMALL, data=np.arange(100) % 5) as trainer:
        expected = trainer.run(4, [1], temperature=0)
        for prompt in (1, np.int64(1), np.array([1]), iter([1])):
            assert trainer.run(4, prompt, temperature=0) == expected
        with pytest.raises(InputError, match=r"prompt\[0\] is \[1, 2\]"):
            trainer.act([[1, 2]])


def test_what_only_a_game_can_use_is_not_taken_in_silence(caplog):
    with pytest.raises(InputError, match="nobody to oppose"):
        on_file("run", "text", VERSE, {"eval.opponents": ["random"]})
    tiny(SMALL | {"reward_signal": ["extrinsic", "rnd"]}, data=VERSE).close()
    assert "reward_signal rnd has no effect" in caplog.text


def test_a_sequence_policy_acts_through_kernel_replay(caplog):
    spec, memory = Vocabulary("tokens", (0, 1, 2)).spec, np.zeros((2, 16), np.float32)
    actor = PolicyActor(SequencePolicy(spec, NetworkSettings(hidden_units=8), 4, 4), Compute(), None)
    for step in range(12):
        memory = actor.act([np.full((2, 1), step % 3, np.float32)], np.ones((2, 3), bool), memory).memory
    assert actor.tape.recorded == 1 and "other results" not in caplog.text
