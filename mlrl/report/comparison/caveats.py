"""Warnings about what makes a comparison less fair or less certain than its table suggests."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from mlrl.report.comparison.groups import SeedGroup
from mlrl.report.comparison.runs import FAILED, SEARCH, ExcludedRun, ScoredRun
from mlrl.report.comparison.study import Study
from mlrl.report.formatting import format_list, pluralize
from mlrl.report.scores import Measure
from mlrl.report.statistics import MIN_SEEDS
from mlrl.runs.records import Provenance


def find_caveats(
    games: Sequence[Sequence[SeedGroup]],
    study: Study | None,
    left_out: Sequence[ExcludedRun],
    measure: Measure,
) -> list[str]:
    """`games` has the groups of each game."""
    groups = [group for game in games for group in game]
    runs = [run for group in groups for run in group.runs]
    by_game = [[run for group in game for run in group.runs] for game in games]
    return [
        *_few_seeds(groups, several_games=len(games) > 1),
        *_not_pooled(groups, study),
        *_unlabelled_differences([group for game in games if not _varies_a_file(game) for group in game]),
        *_other_builds(runs),
        *_other_code(by_game),
        *_other_plugins(runs),
        *_odd_runs(runs, left_out),
        *_odd_scores(by_game, measure),
    ]


def warn_of_overlap(groups: Sequence[SeedGroup]) -> Iterator[str]:
    """With too few seeds, another warning says more."""
    enough = len(groups) > 1 and all(len(group.runs) >= MIN_SEEDS for group in groups)
    if enough and groups[0].estimate.low <= groups[1].estimate.high:
        yield "The intervals of the top two groups overlap."


def _few_seeds(groups: Sequence[SeedGroup], several_games: bool) -> Iterator[str]:
    if few := sum(len(group.runs) < MIN_SEEDS for group in groups):
        which = "every group" if few == len(groups) else f"{few} of {len(groups)} groups"
        yield (
            f"Too few seeds to tell{' within a game' if several_games else ''}: "
            f"fewer than {MIN_SEEDS} in {which}, so luck may explain a difference{' there' * several_games}."
        )


def _not_pooled(groups: Sequence[SeedGroup], study: Study | None) -> Iterator[str]:
    if study is None:
        return
    labels = {group.label for group in study.groups}
    missing = [group.game for group in groups if group.game not in study.references]
    missing += [
        group.label for group in groups if group.game in study.references and group.label not in labels
    ]
    if missing:
        names = format_list(list(dict.fromkeys(missing)))
        yield f"The result across games leaves out {names}, since it needs every group in every game."


def _varies_a_file(groups: Sequence[SeedGroup]) -> bool:
    """A label such as `tuned=none` or `experiment=wide` stands for every setting in its file."""
    sections = {key.partition(".")[0] for group in groups for key in group.varied}
    return not sections <= {"build", "run", *groups[0].runs[0].settings}


def _unlabelled_differences(groups: Sequence[SeedGroup]) -> Iterator[str]:
    varied = list(dict.fromkeys(key for group in groups for key in group.varied))

    def is_labelled(key: str) -> bool:
        return key in varied or (
            key != "trainer.max_steps" and key.startswith(tuple(f"{k}." for k in varied))
        )

    keys = {key for group in groups if group.varied for key in group.settings if not is_labelled(key)}
    if keys:
        ordered = sorted(keys, key=lambda key: (key != "trainer.max_steps", key))
        tuned = any(run.overrides.get("tuned") != "none" for group in groups for run in group.runs)
        cause = " Each trainer has its own tuned settings, which tuned=none turns off."
        yield (
            f"The groups differ in more than {format_list(varied)}: also in {format_list(ordered)}."
            f"{cause if tuned and 'trainer' in varied else ''}"
        )


def _other_builds(runs: Sequence[ScoredRun]) -> Iterator[str]:
    for behavior in dict.fromkeys(run.behavior for run in runs):
        own = [run for run in runs if run.behavior == behavior]
        if builds := _versions(own, lambda start: start.build and start.build[:8]):
            yield f"These runs played different builds of {behavior}: {builds}."


def _other_code(games: Sequence[Sequence[ScoredRun]]) -> Iterator[str]:
    def version(start: Provenance) -> str | None:
        if start.code is None:
            return None
        changes = f" with changes {start.code.diff_hash[:8]}" if start.code.diff_hash else ""
        return f"commit {start.code.commit[:8]}{changes}"

    if mixed := [run for runs in games if _versions(runs, version) for run in runs]:
        yield f"These runs used different code: {_versions(mixed, version)}."


def _other_plugins(runs: Sequence[ScoredRun]) -> Iterator[str]:
    def version(name: str, start: Provenance) -> str | None:
        return start.plugins.get(name)

    for name in sorted({name for run in runs for name in run.info.plugins}):
        if versions := _versions(runs, partial(version, name)):
            yield f"These runs used different versions of {name}: {versions}."


def _versions(runs: Sequence[ScoredRun], version: Callable[[Provenance], str | None]) -> str:
    """Lists the runs of each version, if there are several. A resumed run may have had more than one."""
    names: dict[str, list[str]] = {}
    for run in runs:
        for each in filter(None, dict.fromkeys(map(version, run.info.history or [run.info]))):
            names.setdefault(each, []).append(run.name)
    listed = [f"{each} ({format_list(names[each], 2)})" for each in names]
    return format_list(listed, 3, "; ") if len(listed) > 1 else ""


def _odd_runs(runs: Sequence[ScoredRun], left_out: Sequence[ExcludedRun]) -> Iterator[str]:
    if failed := sum(run.reason.startswith(FAILED) for run in left_out):
        yield f"{pluralize(failed, 'run')} failed. Without them, unreliable settings look too good."
    if any(run.role == SEARCH for run in runs):
        yield "Search trials are among these runs. The best of many trials owes part of its score to luck."
    if stopped := [run.marked_name for run in runs if run.stopped]:
        yield f"Not every run trained to its end: {format_list(stopped)}."


def _odd_scores(games: Sequence[Sequence[ScoredRun]], measure: Measure) -> Iterator[str]:
    if any(len({run.behavior for run in runs}) > 1 for runs in games):
        yield "These runs trained different behaviors, whose scores may not be on one scale."
    if measure.behavior is None and (
        run := next((r for runs in games for r in runs if r.behaviors[1:]), None)
    ):
        yield f"This is {run.behavior} alone. --behavior picks one of {format_list(run.behaviors)}."
    if cut := [run.name for runs in games for run in runs if run.score.cut]:
        yield f"Episodes were cut short in {format_list(cut)}, so those scores cover only part of an episode."
