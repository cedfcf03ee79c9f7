"""What a finished sweep leaves: best.yaml, report.html and the verdict in summary.json."""

import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from mlrl.core.events import SCORE
from mlrl.report.html.pages import write_sweep_report
from mlrl.report.runs import read_curve
from mlrl.report.sweep import Candidate, ObjectiveInfo, SweepReport
from mlrl.report.verdict import BASELINE, Confirmation, decide_verdict
from mlrl.runs.folder import RunFolder, config_yaml
from mlrl.search.group import REPORT, Parent, alone
from mlrl.search.sweep import round_robin
from mlrl.search.sweep.confirmation import Entrant
from mlrl.search.sweep.plan import Plan
from mlrl.search.sweep.study import Study
from mlrl.utils.files import write_text
from mlrl.utils.redaction import redact_config
from mlrl.utils.shell import command_line

BEST, BEST_MLAGENTS = "best.yaml", "best.mlagents.yaml"


def write_results(plan: Plan, study: Study, parent: Parent, entrants: Mapping[str, Entrant]) -> SweepReport:
    goals, path = plan.sweep.objectives, parent.folder.path
    played = round_robin.hold(plan, parent, entrants)
    entrants = played or entrants
    values = {label: [each.values[run] for run in sorted(each.values)] for label, each in entrants.items()}
    confirmation = decide_verdict(values.pop(BASELINE), values, plan.sweep.margin, goals[0].maximize)
    winner = entrants[confirmation.winner].parameters
    best = plan.full_config(winner)
    write_text(path / BEST, config_yaml(best | {"run": alone(best["run"]), "tuned": "none"}))
    if plan.start.config:
        write_text(path / BEST_MLAGENTS, plan.start.as_mlagents(best, winner or {}))

    candidates, finals = {}, {}
    for label, entrant in entrants.items():
        folders = [
            RunFolder(path / run) for run, value in sorted(entrant.values.items()) if value is not None
        ]
        results = [plan.result(folder) for folder in folders]
        curves = [
            read_curve(folder, SCORE, result.behavior)
            for folder, result in zip(folders, results, strict=True)
        ]
        finals[label] = [result.final for result in results if result.final is not None]
        candidates[label] = Candidate(
            redact_config(entrant.parameters or plan.own), sorted(entrant.values), curves, finals[label]
        )
    report = SweepReport(
        name=parent.run.id or "",
        objectives=[ObjectiveInfo(goal.title, goal.maximize) for goal in goals],
        confirmation=confirmation,
        candidates=candidates,
        trials=[
            replace(trial, parameters=redact_config(trial.parameters))
            for _, trial in sorted(study.ended.items())
        ],
        command=command_line("mlrl", "--config-dir", str(path), "--config-name", "best"),
        importance=study.importance(),
        trial_steps=plan.sweep.trial_steps,
        confirmed_by=ObjectiveInfo(round_robin.TITLE) if played else None,
    )
    write_sweep_report(report, path / REPORT)
    parent.summary.update(
        verdict=confirmation.verdict,
        explanation=confirmation.explanation,
        objective=list(plan.sweep.objective),
        trial_steps=plan.sweep.trial_steps,
        winner=confirmation.winner,
        parameters=winner or plan.own,
        margin=confirmation.margin,
        confirmation={label: _entry(label, confirmation, candidates[label]) for label in entrants},
    )
    if len(goals) == 2:
        parent.summary["pareto_front"] = [
            {"run": trial.run, "parameters": trial.parameters, "values": trial.values}
            for trial in report.pareto_front()
        ]
    return report


def _entry(label: str, confirmation: Confirmation, candidate: Candidate) -> dict[str, Any]:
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
