"""Run folders and sweep reports with made-up scores."""

import numpy as np

from mlrl.core.events import REWARD, SCORE
from mlrl.report.sweep.record import Candidate, ObjectiveInfo, SweepReport, TrialRecord
from mlrl.report.sweep.verdict import BASELINE, decide_verdict
from mlrl.runs.curves import MetricSeries
from mlrl.runs.folder import RunFolder
from mlrl.runs.records import RunSummary


def fake_parent(path, kind):
    RunFolder(path).write_info(kind=kind)
    return RunFolder(path)


def fake_run(
    path,
    seed,
    score,
    *,
    kind="return",
    behaviors=("Ball",),
    cut=0,
    summary=None,
    result=None,
    info=None,
    **sections,
):
    """A finished run. `sections` replace those of its config.

    `summary` replaces keys of its summary, `result` of each behavior's entry there, and `info` of run.json.
    """
    folder = RunFolder(path)
    folder.write_info(**{"versions": {"mlrl": "0.1.0"}} | (info or {}))
    config = {"trainer": {"name": "ppo", "learning_rate": 3e-4}, "env": {"name": "3dball"}}
    folder.write_config({**config, "seed": seed, "run": {"id": path.name}, **sections})
    results = {}
    for offset, behavior in enumerate(behaviors):
        own = None if score is None else score + 1000 * offset
        results[behavior] = {
            "steps": 400,
            "score": own,
            "score_kind": kind,
            "model_is": "best",
            "model_step": 400,
        }
        results[behavior] |= {"score_episodes": 10, "score_cut_episodes": cut} | (result or {})
        for step in (100, 200, 300, 400):
            folder.append_metrics(behavior, step, 1.0, {REWARD: (own or 0) * step / 800})
            folder.append_metrics(behavior, step, 1.0, {SCORE: (own or 0) * step / 400})
    folder.write_summary(
        RunSummary(status="finished", stop_reason="max_steps", behaviors=results).replace(**summary or {})
    )
    return folder


def fake_study(path, scores):
    """A multirun over trainers and Gymnasium games, from `{(trainer, game): scores}`, with tuned settings."""
    fake_parent(path, "multirun")
    runs = [(*cell, seed, score) for cell, row in scores.items() for seed, score in enumerate(row)]
    for number, (trainer, game, seed, score) in enumerate(runs):
        fake_run(
            path / f"trial-{number}",
            seed,
            score,
            behaviors=(game,),
            info={"overrides": [f"trainer={trainer}", "env=gym", f"env.id={game}", f"seed={seed}"]},
            trainer={"name": trainer, "learning_rate": len(game) / 1000},
            network={"name": "mlp", "num_layers": 1 + (trainer == "ppo")},
            env={"name": "gym", "id": game},
        )
    return RunFolder(path)


def fake_report(trials=40, objectives=1, **fields):
    random = np.random.default_rng(0)
    history = []
    for number in range(trials):
        rate = 10 ** random.uniform(-5, -2)
        parameters = {
            "trainer.learning_rate": rate,
            "network.hidden_units": int(random.choice([64, 128, 256])),
        }
        score = 95 * np.exp(-((np.log10(rate) + 2.7) ** 2)) + random.normal(3, 4)
        values = (score, 20 + score / 2 + random.uniform(0, 60))[:objectives]
        state, values, reason = {
            3: ("pruned", values[:1], "at step 20,000"),
            6: ("pruned", (), ""),
            9: ("failed", (), "the loss became NaN"),
        }.get(number % 10, ("complete", values, ""))
        history.append(TrialRecord(number, f"trial-{number}", state, parameters, values, reason))

    steps = np.arange(1, 21) * 5000
    candidates, scores = {}, {}
    for label, rate, top in ((BASELINE, 3e-5, 38), ("trial-17", 2.1e-3, 94), ("trial-31", 9e-4, 80)):
        values = (top + random.normal(0, 6, (6, 1))) * np.tanh(steps * top / 3e6) ** 2 + random.normal(
            0, 2, (6, 20)
        )
        candidates[label] = Candidate(
            {"trainer.learning_rate": rate, "network.hidden_units": 64 if top > 90 else 128},
            [f"confirm-{label}-{seed}" for seed in range(6)],
            [MetricSeries(steps, row) for row in values],
        )
        scores[label] = list(values[:, -1])
    report = {
        "name": "ball",
        "objectives": [ObjectiveInfo("Score"), ObjectiveInfo("Seconds", maximize=False)][:objectives],
        "confirmation": decide_verdict(scores.pop(BASELINE), scores),
        "candidates": candidates,
        "trials": history,
        "command": "mlrl --config-dir outputs/ball --config-name best",
        "importance": {"network.hidden_units": 0.12, "trainer.learning_rate": 0.88},
    }
    return SweepReport(**report | fields)
