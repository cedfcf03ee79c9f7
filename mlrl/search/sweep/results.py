"""Writes the results of a finished sweep: best.yaml, report.html and the verdict in summary.json."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path
from statistics import fmean
from typing import Any

from mlrl.core.events import SCORE
from mlrl.report.configs import trainer_name
from mlrl.report.html.pages import write_sweep_report
from mlrl.report.sweep.record import Candidate, ObjectiveInfo, SweepReport
from mlrl.report.sweep.rounds import ROUNDS
from mlrl.report.sweep.verdict import BASELINE, Confirmation
from mlrl.runs.curves import read_curves
from mlrl.runs.folder import config_yaml
from mlrl.runs.listing import game_name
from mlrl.runs.records import BehaviorSummary
from mlrl.search.group import REPORT, RunGroup, without_group_keys
from mlrl.search.sweep.confirmation import ConfirmationPhase, Finalist, run_round_robin
from mlrl.search.sweep.games import agreed
from mlrl.search.sweep.mlagents_winner import write_winner
from mlrl.search.sweep.plan import SweepPlan
from mlrl.search.sweep.study import SweepStudy
from mlrl.utils.files import write_text
from mlrl.utils.redaction import redact_config
from mlrl.utils.shell import command_line

BEST, BEST_MLAGENTS = "best.yaml", "best.mlagents.yaml"
_ROUND_ROBIN = ObjectiveInfo("Round-robin win rate", definition="Every run played every other.")


def write_results(
    plan: SweepPlan, study: SweepStudy, group: RunGroup, phase: ConfirmationPhase
) -> SweepReport:
    path, finalists = group.folder.path, phase.finalists
    win_rates = run_round_robin(plan, group, finalists)
    finalists = win_rates or finalists
    confirmation = _without_untrained(plan, group, phase.decide(finalists))
    winner = finalists[confirmation.winner].parameters
    best, *others = [game.full_config(winner) for game in plan.games]
    for name, config in [(BEST, best), *((f"best-{n}.yaml", each) for n, each in enumerate(others, 2))]:
        write_text(
            path / name, config_yaml(config | {"run": without_group_keys(config["run"]), "tuned": "none"})
        )
    if source := plan.base_config.mlagents_config:
        group.summary["learn_command"] = write_winner(source, best, winner or {}, path / BEST_MLAGENTS)

    changed = [
        key for each in finalists.values() for key in each.parameters or () if key not in plan.space.keys
    ]
    own = plan.baseline | agreed([game.own_values(changed) for game in plan.games])
    candidates = {
        label: _read_candidate(plan, group, label, finalist, finalist.parameters or own)
        for label, finalist in finalists.items()
    }
    results = _read_results(plan, study, group, finalists)
    report = SweepReport(
        name=group.run.id or "",
        objectives=_describe_objectives(plan),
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
        searched=plan.space.keys,
        cost=group.summary["cost_in_runs"],
        games=plan.game_names if others else (),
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


def _without_untrained(plan: SweepPlan, group: RunGroup, confirmation: Confirmation) -> Confirmation:
    """If the user's settings took no update, the best finalist wins even when it is not ahead of them."""
    if not plan.is_untrained(0, group):
        return confirmation
    gains = {label: gain.mean for label, gain in confirmation.gains.items() if confirmation.scores[label]}
    if confirmation.winner == BASELINE and gains:
        confirmation = replace(confirmation, verdict="undecided", winner=max(gains, key=gains.__getitem__))
    warning = "Your settings took no update in a trial, so they were scored untrained. Try longer trials."
    return replace(confirmation, explanation=f"{confirmation.explanation} {warning}")


def _describe_objectives(plan: SweepPlan) -> list[ObjectiveInfo]:
    infos = [ObjectiveInfo(each.title, each.maximize, each.definition) for each in plan.sweep.objectives]
    if len(plan.games) == 1:
        return infos
    scale = "Each game's values are scaled so that its trials span 0 to 1, and then averaged."
    return [
        replace(each, name=f"{each.name}, normalized", definition=f"{each.definition} {scale}")
        for each in infos
    ]


def _facts(plan: SweepPlan, group: RunGroup, config: Mapping[str, Any], runs: Iterable[str]) -> list[str]:
    """The game, the trainer and the date."""
    summaries = (group.child(run).summary() for run in runs)
    behavior = plan.sweep.behavior or next((each.default_behavior for each in summaries if each), "")
    games = ", ".join(plan.game_names) if len(plan.games) > 1 else game_name(config, behavior)
    return [games, trainer_name(config, behavior), str(date.today())]


def _read_results(
    plan: SweepPlan, study: SweepStudy, group: RunGroup, finalists: Mapping[str, Finalist]
) -> dict[str, BehaviorSummary]:
    """Each run's final result. Its games in the round robin count among its episodes."""
    runs = [run.name for number in study.ended for run in plan.trial_runs(number)]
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


def _read_candidate(
    plan: SweepPlan, group: RunGroup, label: str, finalist: Finalist, parameters: Mapping[str, Any]
) -> Candidate:
    """Several games have no common curve or final score, so each gets its mean value instead."""
    candidate = Candidate(redact_config(parameters), sorted(finalist.values))
    if len(plan.games) > 1:
        seeds = [plan.confirmation_runs(label, index) for index in range(max(ROUNDS))]
        by_game = {
            name: fmean(values)
            for name, runs in zip(plan.game_names, zip(*seeds, strict=True), strict=True)
            if (values := [value for run in runs if (value := finalist.values.get(run.name)) is not None])
        }
        return replace(candidate, by_game=by_game)
    curves, final_scores = [], []
    for run, value in sorted(finalist.values.items()):
        if value is not None:
            metrics = plan.games[0].read_metrics(group.child(run))
            curves.append(read_curves(group.child(run))[metrics.behavior][SCORE])
            if metrics.final_score is not None:
                final_scores.append(metrics.final_score)
    return replace(candidate, curves=curves, finals=final_scores)


def _summarize(label: str, confirmation: Confirmation, candidate: Candidate) -> dict[str, Any]:
    entry = {
        "parameters": candidate.parameters,
        "values": confirmation.scores[label],
        "scores": candidate.finals,
        "failed": confirmation.failures[label],
    }
    if candidate.by_game:
        entry["games"] = candidate.by_game
    if label in confirmation.gains:
        gain = asdict(confirmation.gains[label])
        del gain["rates"]
        entry["gain"] = {
            key: None if value in (math.inf, -math.inf) else value for key, value in gain.items()
        }
    return entry
