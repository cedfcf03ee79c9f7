"""A comparison as the data that `mlrl compare --json` prints."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from mlrl.report.comparison.compare import Comparison, GameComparison
from mlrl.report.comparison.groups import SeedGroup
from mlrl.report.comparison.runs import ScoredRun
from mlrl.report.comparison.study import Study
from mlrl.report.statistics import Estimate


def as_json(comparison: Comparison) -> dict[str, Any]:
    games, study = comparison.games, comparison.study
    envs = {game.name: _game(game, study) for game in games}
    groups = [
        group | {"label": f"{name}: {group['label']}"} if len(games) > 1 else group
        for name, env in envs.items()
        for group in env["groups"]
    ]
    ranking = study or (games[0] if len(games) == 1 else None)
    return {
        "answer": comparison.answer.sentence,
        "proven": comparison.answer.proven,
        "measure": games[0].kind if len({game.kind for game in games}) == 1 else None,
        "groups": groups,
        "envs": envs,
        "aggregate": [{"label": each.label, **_estimate(each.estimate)} for each in study.groups]
        if study
        else [],
        "improvements": _improvements(ranking) if ranking else [],
        "left_out": [{"name": run.name, "reason": run.reason} for run in comparison.left_out],
        "warnings": list(comparison.warnings),
    }


def _game(game: GameComparison, study: Study | None) -> dict[str, Any]:
    reference = study.references.get(game.name) if study else None
    return {
        "answer": game.answer.sentence,
        "proven": game.answer.proven,
        "measure": game.kind,
        "groups": [_group(group) for group in game.groups],
        "improvements": _improvements(game),
        "reference": asdict(reference) if reference else None,
    }


def _improvements(ranking: Any) -> list[dict[str, Any]]:
    """`ranking` is a game or a study."""
    top, *others = ranking.groups
    return [
        {"label": top.label, "over": each.label, "probability": ranking.top_beats(each)} for each in others
    ]


def _group(group: SeedGroup) -> dict[str, Any]:
    return {
        "label": group.label,
        "env": group.game,
        "seeds": len(group.runs),
        **_estimate(group.estimate),
        "settings": _json_safe(group.settings),
        "runs": [_run(run) for run in group.runs],
    }


def _estimate(estimate: Estimate) -> dict[str, float | None]:
    return {key: value if math.isfinite(value) else None for key, value in asdict(estimate).items()}


def _run(run: ScoredRun) -> dict[str, Any]:
    episodes = {"episodes": run.result.score_episodes, "cut_episodes": run.result.score_cut_episodes}
    return {
        "name": run.name,
        "path": str(run.folder.path),
        "seed": _json_safe(run.seed),
        "status": "interrupted" if run.stopped else "finished",
        "steps": run.result.steps,
        "score": run.score.value,
        "source": run.score.source,
        **(episodes if run.score.final else {}),
    }


def _json_safe(data: Any) -> Any:
    """Write infinite settings as text, since JSON has no infinity."""
    if isinstance(data, Mapping):
        return {key: _json_safe(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_json_safe(item) for item in data]
    return str(data) if isinstance(data, float) and not math.isfinite(data) else data
