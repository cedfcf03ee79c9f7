"""The benchmark's tasks and tables. A suite's docstring is printed as its table's caption."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import mean, median
from typing import ClassVar, NamedTuple

from hobby_games import GAMES, TEST_GAMES

from untuned.runs import Experiment, Job, Result

TEST_SET = {*TEST_GAMES, "Acrobot-v1", "HalfCheetah-v5", "Walker2d-v5"}
"""Never choose a setting by its results on these tasks."""
MOST_STEPS = 500_000
BASELINE_SEEDS = range(1, 6)


class Bounded(NamedTuple):
    """A figure that may be censored, because a run ended before it reached its threshold."""

    value: float
    at_least: bool = False
    at_most: bool = False

    def __str__(self) -> str:
        mark = ("", ">", "<", "?")[self.at_least + 2 * self.at_most]
        return mark + (f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.2f}")

    def over(self, other: "Bounded") -> "Bounded":
        ratio = self.value / other.value
        return Bounded(ratio, self.at_least or other.at_most, self.at_most or other.at_least)


def bounded_median(figures: Sequence[Bounded]) -> Bounded | None:
    """The median is censored if the true values of the censored figures could move it."""
    if not figures:
        return None
    middle = median(figure.value for figure in figures)
    highest = median(float("inf") if figure.at_least else figure.value for figure in figures)
    lowest = median(0 if figure.at_most else figure.value for figure in figures)
    return Bounded(middle, highest > middle, lowest < middle)


def spread(values: Sequence[float]) -> str | None:
    return f"{median(values):.4g} ({min(values):.4g} to {max(values):.4g})" if values else None


def finished(experiment: Experiment, jobs: Iterable[Job]) -> list[Result]:
    return [result for job in jobs if (result := experiment.result(job))]


def hobby_job(game: str, seed: int) -> Job:
    threshold = 0.1 * GAMES[game].random_score + 0.9 * GAMES[game].best_score
    return Job(game, seed, ("env=hobby", f"env.game={game}"), MOST_STEPS, threshold)


def steps_needed(experiment: Experiment, jobs: Iterable[Job]) -> list[Bounded]:
    figures = []
    for job in jobs:
        if result := experiment.result(job):
            reached = result.curve.steps_to(job.threshold)
            figures.append(Bounded(round(reached or result.curve.steps, -3), at_least=reached is None))
    return figures


def steps_cell(figures: Sequence[Bounded]) -> str | None:
    if len(figures) < 2:
        return str(figures[0]) if figures else None
    return f"{bounded_median(figures)} ({min(figures)} to {max(figures)}, {len(figures)} seeds)"


class Suite(ABC):
    tasks: ClassVar[Iterable[str]]
    columns: ClassVar[Sequence[str]]

    @abstractmethod
    def train(self, experiment: Experiment, task: str, seed: int) -> None: ...

    @abstractmethod
    def row(self, experiment: Experiment, task: str, seeds: Sequence[int]) -> list: ...

    def total(self, rows: Sequence[list]) -> list | None:
        return None

    def table(self, experiment: Experiment, tasks: Sequence[str], seeds: Sequence[int]) -> str:
        text = f"\n## {type(self).__name__}: {experiment.name}\n\n{inspect.getdoc(self)}\n"
        for title, held_out in (("Tuning set", False), ("Test set", True)):
            chosen = [task for task in tasks if (task in TEST_SET) == held_out]
            if rows := [[task, *self.row(experiment, task, seeds)] for task in chosen]:
                lines = [[title, *self.columns], ["---"] * len(rows[0]), *rows, self.total(rows)]
                for line in filter(None, lines):
                    text += f"\n| {' | '.join('-' if cell is None else str(cell) for cell in line)} |"
                text += "\n"
        return text


class Hobby(Suite):
    """Median steps until the training return is 90% of the way from random play to the best known score.

    The return is the mean over at least the last 3,000 steps and 12 episodes, and the mean over the next
    12,000 steps must reach it too. > and < mark bounds from runs that ended first, and ? a ratio of two such
    bounds. The baselines use seeds 1 to 5. The targets for the median ratios are 0.10 and 0.33.
    """

    tasks = GAMES
    columns = ("Steps", "none", "tutorial", "Ratio to none", "Ratio to tutorial")

    def train(self, experiment: Experiment, task: str, seed: int) -> None:
        experiment.run(hobby_job(task, seed))

    def row(self, experiment: Experiment, task: str, seeds: Sequence[int]) -> list:
        own = steps_needed(experiment, (hobby_job(task, seed) for seed in seeds))
        jobs = [hobby_job(task, seed) for seed in BASELINE_SEEDS]
        others = [Experiment(experiment.out, name, cap=experiment.cap) for name in ("none", "tutorial")]
        baselines = [steps_needed(other, jobs) for other in others]
        ratios = [
            bounded_median(own).over(bounded_median(other)) if own and other else None for other in baselines
        ]
        return [*map(steps_cell, (own, *baselines)), *ratios]

    def total(self, rows: Sequence[list]) -> list:
        ratios = [bounded_median([row[column] for row in rows if row[column]]) for column in (-2, -1)]
        return ["Median", "", "", "", *ratios]


class Gym(Suite):
    """Median and range of the last policy's score over 100 episodes, played as `mlrl eval` plays them, and of
    the mean training return in the last tenth of the run.
    """

    tasks: ClassVar = {
        "CartPole-v1": (30_000, 500),
        "Acrobot-v1": (100_000, -85),
        "Pendulum-v1": (100_000, -200),
        "MountainCar-v0": (200_000, None),
        "LunarLander-v3": (500_000, 230),
        "HalfCheetah-v5": (500_000, 3000),
        "Hopper-v5": (500_000, 2400),
        "Walker2d-v5": (500_000, 2400),
    }
    columns = ("Steps", "Seeds", "Target", "Score", "Training return")

    def job(self, task: str, seed: int) -> Job:
        return Job(task, seed, ("env=gym", f"env.id={task}"), self.tasks[task][0], test_episodes=100)

    def train(self, experiment: Experiment, task: str, seed: int) -> None:
        experiment.run(self.job(task, seed))

    def row(self, experiment: Experiment, task: str, seeds: Sequence[int]) -> list:
        results = finished(experiment, (self.job(task, seed) for seed in seeds))
        steps = min((result.curve.steps for result in results), default=self.tasks[task][0])
        scores = [result.score for result in results]
        returns = [last for result in results if (last := result.curve.tenths()[-1]) is not None]
        return [f"{round(steps, -3):,}", len(results), self.tasks[task][1], spread(scores), spread(returns)]


class Builtin(Suite):
    """Median and range of the last policy's score over 500 episodes, with only the feature that the task
    needs. The target is 90% of the score of `--config tuned`, in at most twice its steps. Soccer's score is
    the win rate against random play. Seconds are medians of the CPU time.
    """

    tasks: ClassVar = {
        "basic": (30_000, ()),
        "3dball": (80_000, ()),
        "3dball_hard": (250_000, ()),
        "gridworld": (80_000, ()),
        "hallway": (40_000, ("network=lstm",)),
        "sorter": (30_000, ("curriculum=sorter",)),
        "walljump": (200_000, ("curriculum=walljump",)),
        "pyramids": (200_000, ("reward_signal=[extrinsic,curiosity]",)),
        "dungeon": (80_000, ("trainer=poca",)),
        "soccer": (500_000, ("self_play=default", "eval.opponents=[random]")),
    }
    doubled = ("3dball", "3dball_hard", "gridworld", "dungeon", "soccer")
    """These get twice the tuned steps."""
    columns = ("Steps", "Seeds", "Score", "Tuned score", "Share", "Seconds", "Tuned seconds")

    def job(self, experiment: Experiment, task: str, seed: int) -> Job:
        steps, features = self.tasks[task]
        steps *= 2 if task in self.doubled and experiment.config != "tuned" else 1
        return Job(f"builtin-{task}", seed, (f"env={task}", *features), steps, test_episodes=500)

    def train(self, experiment: Experiment, task: str, seed: int) -> None:
        experiment.run(self.job(experiment, task, seed))

    def row(self, experiment: Experiment, task: str, seeds: Sequence[int]) -> list:
        sides = [
            finished(side, (self.job(side, task, seed) for seed in its_seeds))
            for side, its_seeds in (
                (experiment, seeds),
                (Experiment(experiment.out, "tuned"), BASELINE_SEEDS),
            )
        ]
        own, tuned = ([result.score for result in results] for results in sides)
        seconds = [round(median(each.seconds for each in results)) if results else None for results in sides]
        share = f"{median(own) / median(tuned):.0%}" if own and tuned and median(tuned) > 0 else None
        return [
            f"{self.job(experiment, task, 0).steps:,}",
            len(own),
            spread(own),
            spread(tuned),
            share,
            *seconds,
        ]


class Units(Suite):
    """Steps to the hobby table's threshold with the rewards multiplied, or with each observation shifted and
    scaled by up to 1,000. The columns should differ by no more than the seeds do.
    """

    tasks = GAMES
    columns = ("As written", "Rewards x 1,000", "Rewards x 0.001", "Observations changed")

    def jobs(self, task: str, seed: int) -> list[Job]:
        plain = hobby_job(task, seed)

        def changed(name: str, *overrides: str, factor: float = 1) -> Job:
            overrides = (*plain.overrides, f"env.reward_scale={factor}", *overrides)
            return replace(
                plain, name=f"{task}-{name}", overrides=overrides, threshold=plain.threshold * factor
            )

        observations = changed("observations", "env.observation_scale=1000", "env.observation_shift=1000")
        return [plain, changed("large", factor=1000), changed("small", factor=0.001), observations]

    def train(self, experiment: Experiment, task: str, seed: int) -> None:
        for job in self.jobs(task, seed):
            experiment.run(job)

    def row(self, experiment: Experiment, task: str, seeds: Sequence[int]) -> list:
        variants = zip(*(self.jobs(task, seed) for seed in seeds), strict=True)
        return [steps_cell(steps_needed(experiment, jobs)) for jobs in variants]


class Collapse(Suite):
    """Each run is five times as long as its seed needed in the hobby table. The share is the mean training
    return in its last tenth over that in its best tenth, both counted from random play. The target is a share
    of 90% on 19 runs of 20. A seed that never reached the threshold has no run.
    """

    tasks = GAMES
    columns = ("Shares", "At least 90%", "Runs")

    def jobs(self, experiment: Experiment, task: str, seed: int) -> list[Job]:
        plain = hobby_job(task, seed)
        return [
            Job(f"{task}-long", seed, plain.overrides, 5 * needed.value)
            for needed in steps_needed(experiment, [plain])
            if not needed.at_least
        ]

    def train(self, experiment: Experiment, task: str, seed: int) -> None:
        experiment.run(hobby_job(task, seed))
        for job in self.jobs(experiment, task, seed):
            experiment.run(job)

    def row(self, experiment: Experiment, task: str, seeds: Sequence[int]) -> list:
        shares = []
        for result in finished(
            experiment, (job for seed in seeds for job in self.jobs(experiment, task, seed))
        ):
            gains = [each - GAMES[task].random_score for each in result.curve.tenths() if each is not None]
            shares.append(gains[-1] / max(gains) if max(gains) > 0 else 0)
        return [
            " ".join(f"{share:.0%}" for share in shares),
            sum(share >= 0.9 for share in shares),
            len(shares),
        ]

    def total(self, rows: Sequence[list]) -> list:
        return ["Total", "", *(sum(row[column] for row in rows) for column in (-2, -1))]


class Parts(Suite):
    """The mean training return over a run's first steps, with one part of the recipe set to an ordinary
    value. 0 is random play and 100 the best known score, so faster learning scores higher.
    """

    tasks: ClassVar = {"roller": 12_000, "catcher": 12_000, "flappy": 20_000, "turret": 40_000}
    changes = (
        "trainer.buffer_size=2048",
        "trainer.learning_rate=3e-4",
        "trainer.num_epoch=3",
        "trainer.lambd=0.95",
        "trainer.initial_std=1.0",
        "trainer.normalize_value=false",
        "trainer.recompute_advantages=false",
        "reward_signal.extrinsic.gamma=0.99",
        "network.hidden_units=128",
        "network.layer_norm=false",
        "network.normalize=false",
    )
    columns = ("Whole", *changes)

    def variants(self, experiment: Experiment, task: str) -> list[Experiment]:
        whole = replace(experiment, cap=self.tasks[task])
        return [whole, *(replace(whole, overrides=(*whole.overrides, each)) for each in self.changes)]

    def train(self, experiment: Experiment, task: str, seed: int) -> None:
        for variant in self.variants(experiment, task):
            variant.run(hobby_job(task, seed))

    def row(self, experiment: Experiment, task: str, seeds: Sequence[int]) -> list:
        game, steps, cells = GAMES[task], self.tasks[task], []
        for variant in self.variants(experiment, task):
            results = finished(variant, (hobby_job(task, seed) for seed in seeds))
            gains = [result.curve.area(steps) - game.random_score for result in results]
            cells.append(round(100 * mean(gains) / (game.best_score - game.random_score)) if gains else None)
        return cells

    def total(self, rows: Sequence[list]) -> list:
        columns = list(zip(*rows, strict=True))[1:]
        return ["Mean", *(None if None in column else round(mean(column)) for column in columns)]


class Clipping(Suite):
    """Median and range of the training return in the last tenth of 80,000 steps, with the rewards multiplied
    so that the best known score is 10,000. It is meant for `--config tutorial`.
    """

    tasks = ("roller", "flappy", "turret")
    columns = ("Values clipped", "Not clipped")

    def jobs(self, task: str, seed: int) -> list[Job]:
        scaled = (*hobby_job(task, seed).overrides, f"env.reward_scale={10_000 / GAMES[task].best_score}")
        return [
            Job(f"{task}-clip-{clip}", seed, (*scaled, f"trainer.clip_value={clip}"), 80_000)
            for clip in ("true", "false")
        ]

    def train(self, experiment: Experiment, task: str, seed: int) -> None:
        for job in self.jobs(task, seed):
            experiment.run(job)

    def row(self, experiment: Experiment, task: str, seeds: Sequence[int]) -> list:
        variants = zip(*(self.jobs(task, seed) for seed in seeds), strict=True)
        return [spread([each.curve.tenths()[-1] for each in finished(experiment, jobs)]) for jobs in variants]


SUITES = {suite.__name__.lower(): suite() for suite in Suite.__subclasses__()}
