from pathlib import Path

import pytest

from mlrl.cli.main import main
from mlrl.runs.records import RunSummary
from mlrl.tracking.labels import run_name
from mlrl.tracking.store import Store
from tests.support.mlflow import end_run, runs, start_run, with_store


@pytest.mark.parametrize(
    ("varied", "name"),
    [
        ("", "trial-3"),
        ("seed=1 trainer.learning_rate=0.003", "learning_rate=0.003 seed=1"),
        ("trainer.beta=0.00123456789 env.id=CartPole-v1", "beta=0.001235 env.id=CartPole-v1"),
        (
            "trainer.max_steps=10 eval.max_steps=5 trainer=dqn",
            "trainer.max_steps=10 eval.max_steps=5 trainer=dqn",
        ),
    ],
)
def test_a_name_says_what_varies(varied, name):
    assert run_name("trial-3", varied.split()) == name


def test_a_name_or_description_that_was_edited_in_mlflow_stays():
    root = with_store()
    for note in ("first", "second"):
        end_run(start_run(root / "a", tracking={"note": note}))
        assert main(["sync", "a"]) == 0
        assert runs(root)["a"].data.tags["mlflow.note.content"] == note
    run_id = runs(root)["a"].info.run_id
    for tag in ("mlflow.runName", "mlflow.note.content"):
        Store(root).client.set_tag(run_id, tag, "mine")
    assert main(["sync", "a"]) == 0
    assert runs(root)["mine"].data.tags["mlflow.note.content"] == "mine"


@pytest.mark.slow
def test_the_winners_tag_moves_when_a_resumed_sweep_finds_another():
    root = with_store()
    sweep = start_run(root / "s", kind="sweep", sweep={"space": {"trainer.learning_rate": "1,2"}})
    for number in range(2):
        end_run(start_run(sweep.path / f"trial-{number}"), score=float(number))
    assert main(["sync", "s"]) == 0
    assert "trainer.learning_rate" not in runs(root)["s"].data.params
    for number, winner in enumerate(("baseline", "trial-1")):
        Path(sweep.path, "best.yaml").write_text(f"trainer: {{learning_rate: {number}}}")
        sweep.write_summary(
            RunSummary(status="finished", winner=winner, parameters={"trainer.learning_rate": number})
        )
        assert main(["sync", "s"]) == 0
        found = runs(root)
        assert [name for name, run in found.items() if "mlrl.winner" in run.data.tags] == [f"trial-{number}"]
        assert found["s"].data.tags["winner.trainer.learning_rate"] == str(number)
        assert found["s"].data.metrics == {"Winner/Score": number}
