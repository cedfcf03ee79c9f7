"""Compares runs within each game, and then across the games."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from mlrl.core.errors import InputError
from mlrl.report.comparison.answers import Answer, answer_for_game, answer_for_study, stored_verdict
from mlrl.report.comparison.caveats import find_caveats, warn_of_overlap
from mlrl.report.comparison.groups import SeedGroup, group_runs
from mlrl.report.comparison.runs import ExcludedRun, ScoredRun, describe_excluded, read_runs
from mlrl.report.comparison.study import Reference, Study, pool_games
from mlrl.report.configs import trainer_name
from mlrl.report.formatting import format_list, format_number
from mlrl.report.scores import Measure, Source
from mlrl.report.statistics import probability_of_improvement
from mlrl.runs.folder import RunFolder

_SOURCES: dict[Source, str] = {
    "best": "each run's best policy, played on new episodes",
    "last": "each run's last policy",
    "evaluation": "the latest evaluation",
    "training": "the latest training episodes",
}


@dataclass(frozen=True)
class GameComparison:
    name: str
    groups: Sequence[SeedGroup]
    """Highest interquartile mean first."""
    answer: Answer

    @property
    def kind(self) -> str:
        return self.groups[0].runs[0].score.kind

    def top_beats(self, group: SeedGroup) -> float:
        """The probability of improvement of the first group over `group`."""
        return probability_of_improvement(self.groups[0].scores, group.scores)


@dataclass(frozen=True)
class Comparison:
    games: Sequence[GameComparison]
    study: Study | None
    """None for one game, and for games that have no settings in common."""
    answer: Answer
    measure: Measure
    left_out: Sequence[ExcludedRun]
    warnings: Sequence[str]

    @property
    def runs(self) -> list[ScoredRun]:
        return [run for game in self.games for group in game.groups for run in group.runs]

    @property
    def facts(self) -> list[str]:
        """The games, the trainers and the dates on which the runs started."""
        trainers = sorted({trainer_name(run.config, run.behavior) for run in self.runs})
        dates = [run.folder.started(run.info).date() for run in self.runs]
        return [
            format_list([game.name for game in self.games], 4),
            format_list(trainers, 4),
            " to ".join(map(str, sorted({min(dates), max(dates)}))),
        ]

    @property
    def score_definition(self) -> str:
        if self.measure.metric:
            return f"Score: the last logged value of {self.measure.metric}."
        kinds = " or ".join(dict.fromkeys(game.kind.replace("_", " ") for game in self.games))
        names = {source: [run.name for run in self.runs if run.score.source == source] for source in _SOURCES}
        usual, *rare = sorted(filter(names.get, names), key=lambda source: -len(names[source]))
        exceptions = "".join(
            f" For {format_list(names[source], 3)}, of {_SOURCES[source].replace('each run', 'the run')}."
            for source in rare
        )
        return f"Score: the mean {kinds} of {_SOURCES[usual]}.{exceptions}"

    @property
    def normalization(self) -> str:
        if self.study is None:
            return ""
        ends = "the references that you gave" if self.study.given else "each game's lowest and highest run"
        ranges = [
            f"{game} {format_number(each.low)} and {format_number(each.high)}"
            for game, each in self.study.references.items()
        ]
        return f"Normalized score: 0 and 1 are {ends} ({format_list(ranges, 4, '; ')})."


def compare(
    folders: Iterable[RunFolder],
    measure: Measure | None = None,
    references: Mapping[str, Reference] | None = None,
) -> Comparison:
    """Raises `InputError` if no run can be used, or if one game's scores are both returns and win rates."""
    measure = measure or Measure()
    runs, left_out = read_runs(folders, measure)
    if not runs:
        raise InputError("\n  ".join(["there is no run to compare.", *describe_excluded(left_out)[:5]]))
    runs, unlike = _separate_kinds(runs)
    groups, copies = group_runs(runs)
    left_out += unlike + copies
    games = []
    for name in dict.fromkeys(group.game for group in groups):
        ranked = sorted(
            (group for group in groups if group.game == name), key=lambda each: -each.estimate.iqm
        )
        verdict = _sweep_verdict(ranked, left_out) if measure == Measure() else None
        games.append(GameComparison(name, ranked, verdict or answer_for_game(ranked, left_out)))
    study = pool_games(groups, references or {})

    if study:
        answer = answer_for_study(study, left_out)
    elif len(games) > 1:
        answer = Answer(
            f"These {len(games)} games are not ranked, since their scores are on different scales"
        )
    else:
        answer = games[0].answer
    warnings = find_caveats([game.groups for game in games], study, left_out, measure)
    if len(games) == 1 and not answer.proven:
        warnings[:0] = warn_of_overlap(games[0].groups)
    return Comparison(games, study, answer, measure, left_out, warnings)


def _separate_kinds(runs: Sequence[ScoredRun]) -> tuple[list[ScoredRun], list[ExcludedRun]]:
    """Returns and win rates never share a table. Among several games, they count as two games."""
    kinds: dict[str, dict[str, ScoredRun]] = {}
    kept, unlike = [], []
    for run in sorted(runs, key=lambda run: (run.stopped, run.stopped and run.score.source == "training")):
        seen = kinds.setdefault(run.game, {})
        if run.stopped and seen and run.score.kind not in seen:
            unlike.append(ExcludedRun(run.folder, run.name, f"stopped before it had a {next(iter(seen))}"))
        else:
            seen.setdefault(run.score.kind, run)
            kept.append(run)
    if len(kinds) == 1 and len(seen) > 1:
        one, other, *_ = seen.values()
        raise InputError(
            f"the score of {one.name} is a {one.score.kind} and that of {other.name} is a "
            f"{other.score.kind}. Compare runs of one kind, or name a --metric that all of them log."
        )
    return [
        replace(run, game=f"{run.game} ({run.score.kind})") if len(kinds[run.game]) > 1 else run
        for run in kept
    ], unlike


def _sweep_verdict(groups: Sequence[SeedGroup], left_out: Sequence[ExcludedRun]) -> Answer | None:
    """A sweep's runs have one answer, which is that of its report."""
    runs = [run for group in groups for run in group.runs]
    sweep = runs[0].parent
    if sweep is None or any(run.parent != sweep or run.role is None for run in runs):
        return None
    children = {child.path for child in sweep.runs()}
    needed = {path for path in children if path.name.startswith("confirm-")} or children
    given = {run.folder.path.resolve() for run in runs} | {run.folder.path.resolve() for run in left_out}
    return stored_verdict(sweep) if needed <= given else None
