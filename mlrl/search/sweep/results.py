"""Writes the results of a finished sweep: best.yaml, report.html and the verdict in summary.json."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path
from typing import Any

from mlrl.core.events import SCORE
from mlrl.report.configs import trainer_name
from mlrl.report.html.pages import write_sweep_report
from mlrl.report.sweep.record import Candidate, ObjectiveInfo, SweepReport
from mlrl.report.sweep.verdict import BASELINE, Confirmation, decide_verdict
from mlrl.runs.curves import read_curves
from mlrl.runs.folder import config_yaml
from mlrl.runs.listing import game_name
from mlrl.runs.records import BehaviorSummary
from mlrl.search.group import REPORT, RunGroup, without_group_keys
from mlrl.search.sweep.confirmation import Finalist, run_round_robin
from mlrl.search.sweep.mlagents_winner import write_winner
from mlrl.search.sweep.plan import SweepPlan
from mlrl.search.sweep.study import SweepStudy
from mlrl.utils.files import write_text
from mlrl.utils.redaction import redact_config
from mlrl.utils.shell import command_line

BEST, BEST_MLAGENTS = "best.yaml", "best.mlagents.yaml"
_ROUND_ROBIN = ObjectiveInfo("Round-robin win rate", definition="Every run played every other.")


def write_results(
    plan: SweepPlan, study: SweepStudy, group: RunGroup, finalists: Mapping[str, Finalist]
) -> SweepReport:
    path = group.folder.path
    win_rates = run_round_robin(plan, group, finalists)
    finalists = win_rates or finalists
    values = {label: [each.values[run] for run in sorted(each.values)] for label, each in finalists.items()}
    confirmation = decide_verdict(values.pop(BASELINE), values, plan.sweep.margin, plan.sweep.maximize)
    winner = finalists[confirmation.winner].parameters
    best = plan.full_config(winner)
    write_text(path / BEST, config_yaml(best | {"run": without_group_keys(best["run"]), "tuned": "none"}))
    if config := plan.base_config.mlagents_config:
        group.summary["learn_command"] = write_winner(config, best, winner or {}, path / BEST_MLAGENTS)

    candidates = {label: _read_candidate(plan, group, finalist) for label, finalist in finalists.items()}
    results = _read_results(plan, study, group, finalists)
    report = SweepReport(
        name=group.run.id or "",
        objectives=[
            ObjectiveInfo(each.title, each.maximize, each.definition) for each in plan.sweep.objectives
        ],
        confirmation=confirmation,
        candidates=candidates,
        trials=[
            replace(trial, parameters=redact_config(trial.parameters))
            for _, trial in sorted(study.ended.items())
        ],
        command=command_line("mlrl", "--config-dir", str(path), "--config-name", "best"),
        command_folder=str(Path.cwd()),
        facts=_facts(plan, group, best, results),
        importance=study.importance(),
        trial_steps=plan.sweep.trial_steps,
        confirmed_by=_ROUND_ROBIN if win_rates else None,
        results=results,
    )
    write_sweep_report(report, path / REPORT)
    group.summary.update(
        verdict=confirmation.verdict,
        explanation=confirmation.explanation,
        objective=list(plan.sweep.objective),
        trial_steps=plan.sweep.trial_steps,
        winner=confirmation.winner,
        parameters=winner or plan.baseline,
        margin=confirmation.margin,
        confirmation={label: _summarize(label, confirmation, candidates[label]) for label in finalists},
    )
    if len(report.objectives) == 2:
        group.summary["pareto_front"] = [
            {"run": trial.run, "parameters": trial.parameters, "values": trial.values}
            for trial in report.pareto_front()
        ]
    return report


def _facts(plan: SweepPlan, group: RunGroup, config: Mapping[str, Any], runs: Iterable[str]) -> list[str]:
    """The game, the trainer and the date."""
    summaries = (group.child(run).summary() for run in runs)
    behavior = plan.sweep.behavior or next((each.default_behavior for each in summaries if each), "")
    return [game_name(config, behavior), trainer_name(config, behavior), str(date.today())]


def _read_results(
    plan: SweepPlan, study: SweepStudy, group: RunGroup, finalists: Mapping[str, Finalist]
) -> dict[str, BehaviorSummary]:
    """Each run's final result. Its games in the round robin count among its episodes."""
    runs = [trial.run for trial in study.ended.values()]
    runs += [run for finalist in finalists.values() for run in finalist.values]
    games = {run: score for finalist in finalists.values() for run, score in finalist.win_rates.items()}
    results = {}
    for run in runs:
        summary = group.child(run).summary()
        if summary and (result := summary.behavior(plan.sweep.behavior)):
            if score := games.get(run):
                result = result.replace(
                    score_episodes=result.score_episodes + score.episodes,
                    score_cut_episodes=result.score_cut_episodes + score.cut,
                )
            results[run] = result
    return results


def _read_candidate(plan: SweepPlan, group: RunGroup, finalist: Finalist) -> Candidate:
    curves, final_scores = [], []
    for run, value in sorted(finalist.values.items()):
        if value is not None:
            metrics = plan.read_metrics(group.child(run))
            curves.append(read_curves(group.child(run))[metrics.behavior][SCORE])
            if metrics.final_score is not None:
                final_scores.append(metrics.final_score)
    parameters = redact_config(finalist.parameters or plan.baseline)
    return Candidate(parameters, sorted(finalist.values), curves, final_scores)


def _summarize(label: str, confirmation: Confirmation, candidate: Candidate) -> dict[str, Any]:
    entry = {
        "parameters": candidate.parameters,
        "values": confirmation.scores[label],
        "scores": candidate.finals,
        "failed": confirmation.failures[label],
    }
    if label in confirmation.gains:
        gain = asdict(confirmation.gains[label])
        entry["gain"] = {
            key: None if value in (math.inf, -math.inf) else value for key, value in gain.items()
        }
    return entry
