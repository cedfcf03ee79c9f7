"""Groups runs that played the same build of a game and differ only in their seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mlrl.report.comparison.labels import build_of, label_groups
from mlrl.report.comparison.runs import ExcludedRun, ScoredRun
from mlrl.report.configs import differences
from mlrl.report.statistics import Estimate, estimate
from mlrl.runs.records import total_cut_note
from mlrl.utils.redaction import redact_config


@dataclass(frozen=True)
class SeedGroup:
    label: str
    varied: Mapping[str, Any]
    """The settings that the label stands for, by dotted key."""
    settings: Mapping[str, Any]
    """All the settings in which the group differs from the game's other groups."""
    runs: Sequence[ScoredRun]

    @property
    def game(self) -> str:
        return self.runs[0].game

    @property
    def scores(self) -> list[float]:
        return [run.score.value for run in self.runs]

    @cached_property
    def estimate(self) -> Estimate:
        return estimate(self.scores)

    @property
    def cut_note(self) -> str:
        """Says how many episodes behind the group's final scores were cut short, if any were."""
        return total_cut_note([run.result for run in self.runs if run.score.final])


def group_runs(runs: Sequence[ScoredRun]) -> tuple[list[SeedGroup], list[ExcludedRun]]:
    """Return the groups, and the runs that are copies of others.

    A seed that was repeated with another result starts a new group. Something else changed, such as the game.
    """
    members: list[list[ScoredRun]] = []
    copies = []
    for run in runs:
        alike = [peers for peers in members if _is_alike(run, peers)]
        twins = [peer for peers in alike for peer in peers if peer.seed == run.seed]
        if original := next((twin for twin in twins if _same_result(twin, run)), None):
            copies.append(
                ExcludedRun(run.folder, run.name, f"same settings, seed and score as {original.name}")
            )
        elif peers := next((each for each in alike if all(peer.seed != run.seed for peer in each)), None):
            peers.append(run)
        else:
            members.append([run])

    groups = []
    for peers, (label, varied) in zip(members, label_groups(members), strict=True):
        rivals = [each[0].settings for each in members if each[0].game == peers[0].game]
        groups.append(SeedGroup(label, varied, redact_config(differences(peers[0].settings, rivals)), peers))
    return groups, copies


def _is_alike(run: ScoredRun, peers: Sequence[ScoredRun]) -> bool:
    """A run that recorded no build may have played any."""
    if (run.game, run.settings) != (peers[0].game, peers[0].settings):
        return False
    return run.info.build is None or build_of(peers) in (None, run.info.build)


def _same_result(one: ScoredRun, other: ScoredRun) -> bool:
    return (one.score.value, one.result.steps) == (other.score.value, other.result.steps)
