"""Says how a run went, with the evidence, the consequence and the cure of each finding."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from mlrl.core.events import GROUP_REWARD, REWARD, Score
from mlrl.diagnosis import run_checks as checks
from mlrl.diagnosis.run_history import EPISODE_LENGTH, LESSON, RETURN, BehaviorHistory, RunHistory
from mlrl.runs.records import Finding, Severity
from mlrl.utils.shell import command_line

NO_UPDATES, NO_BETTER, COLLAPSED = "no_updates", "no_better_than_random", "collapsed"
ENTROPY, EXPLAINED_VARIANCE = "Policy/Entropy", "Policy/Explained Variance"
SATURATED = "Policy/Saturated Actions"
_LESSON_METRICS = {"reward": REWARD, "group_reward": GROUP_REWARD}


@dataclass(frozen=True)
class Replay:
    """The scores of a run's model and of random actions, in the same game."""

    model: Score
    random: Score


def diagnose_run(run: RunHistory, replays: Mapping[str, Replay] | None = None) -> list[Finding]:
    """What the run warned of while it trained, and what its curves show. `replays` is by behavior."""
    findings = list(run.summary.findings) if run.summary else []
    if run.summary and run.summary.status == "failed":
        cause = run.folder.redact(run.summary.error or "an error")
        message = f"Training ended early: {cause.rstrip('.')}. Fix the cause, then resume or start a new run."
        findings.append(Finding(id="failed", severity="error", behavior="", message=message))
    for name, behavior in run.behaviors.items():
        findings += _BehaviorDiagnosis(run, behavior, (replays or {}).get(name)).findings()
    return findings


def time_scale_finding(behavior: str, scores: Mapping[float, Score]) -> Finding | None:
    """`scores` has the model's score at time scale 1 and at the training speed."""
    time_scale = max(scores)
    fast, normal = scores[time_scale], scores[1]
    if not checks.scores_differ(fast, normal):
        return None
    message = (
        f"The model scores {describe_score(fast)} at time scale {time_scale:g}, where it trained, and "
        f"{describe_score(normal)} at time scale 1. So it will play differently in the finished game. "
        "Move the code that affects the agent from Update, LateUpdate and coroutines into FixedUpdate or "
        "OnActionReceived, and time it with Time.fixedDeltaTime. Or train at time scale 1 "
        "(env.time_scale=1, or --time-scale 1), which is slower."
    )
    return Finding(id="time_scale", severity="warning", behavior=behavior, message=message)


def describe_result(behavior: BehaviorHistory) -> str:
    """One sentence."""
    name, result, score, steps = behavior.name, behavior.result, behavior.score, f"{behavior.steps:,} steps"
    untrained = f", against {behavior.untrained.mean:.4g} untrained" if behavior.untrained else ""
    if result and result.held_out:
        return f"{name} has a {result.held_out} after {steps}."
    if result and score and score.kind == "win_rate":
        rivals = ", ".join("random play" if each == "random" else each for each in result.score_against)
        return f"{name} has a win rate of {score.mean:.0%} against {rivals} after {steps}."
    if result and score and result.best_model_leads:
        return f"{name}'s last policy scores {score} after {steps}{untrained}."
    if score:
        return f"{name} scores {score} after {steps}{untrained}."
    if len(returns := behavior.curves[RETURN].values):
        return f"{name} earned {returns[-1]:.4g} an episode after {steps}{untrained}."
    return f"{name} trained for {steps}, and has no score."


def describe_score(score: Score) -> str:
    if score.kind == "win_rate":
        return f"{score.mean:.0%} wins ({score.episodes:,} games)"
    return f"{score.mean:.4g} (sd {score.std:.2g}, {score.episodes:,} episodes)"


class _BehaviorDiagnosis:
    def __init__(self, run: RunHistory, behavior: BehaviorHistory, replay: Replay | None) -> None:
        self._run, self._behavior, self._replay = run, behavior, replay
        self._trainer: Mapping[str, Any] = behavior.settings.get("trainer", {})
        self._may_compete = len(run.behaviors) > 1 or run.config.get("env", {}).get("name") == "pettingzoo"
        self._curve_name, self._curve = behavior.progress

    def findings(self) -> list[Finding]:
        """Low entropy and its like are normal in a solved game, so they warn only beside a poor result."""
        if no_updates := list(self._no_updates()):
            return no_updates
        collapsed = list(self._collapsed())
        results = [*collapsed, *self._no_better(had_learned=bool(collapsed)), *self._unfinished_lessons()]
        severity: Severity = "warning" if any(each.severity == "warning" for each in results) else "note"
        causes = [*self._low_entropy(severity), *self._poor_values(severity), *self._saturated(severity)]
        return [*results, *causes, *self._still_improving()]

    def _no_updates(self) -> Iterator[Finding]:
        result = self._behavior.result
        if not result or result.updates or not result.steps:
            return
        key = "buffer_init_steps" if "buffer_init_steps" in self._trainer else "buffer_size"
        key = key if key in self._trainer else "batch_size"
        size = self._trainer.get(key)
        or_lower = "" if size == "auto" else f", or lower {self._key(key)}, which is {size}"
        yield self._finding(
            NO_UPDATES,
            "error",
            f"The run ended after {result.steps:,} steps, before its first update, so the model is the one "
            f"that it began with. Train for longer ({self._key('max_steps')}){or_lower}.",
        )

    def _no_better(self, *, had_learned: bool) -> Iterator[Finding]:
        replay, behavior = self._replay, self._behavior
        baseline = replay.random if replay else behavior.untrained
        score = replay.model if replay else behavior.score or self._late_training(baseline)
        if (
            not (score and baseline)
            or checks.is_better(score, baseline)
            or self._cannot_judge(score, baseline)
        ):
            return
        subject = "The model scores" if replay or behavior.score else "The last training episodes earn"
        if not replay and behavior.score and behavior.result and behavior.result.best_model_leads:
            subject = "The last policy scores"
        other = "random actions" if replay else "the untrained policy"
        evidence = (
            f"{subject} {describe_score(score)}, which is no better than {other}: {describe_score(baseline)}."
        )
        if self._may_compete:
            yield self._finding(
                NO_BETTER,
                "note",
                f"{evidence} That is normal if the game's agents compete. If they do not, this one has not "
                f"learned: check the game with {self._check_game}.",
            )
        elif had_learned:
            yield self._finding(NO_BETTER, "warning", f"{evidence} Train again with smaller updates.")
        elif score.mean > 0 and max(score.std, baseline.std, baseline.mean - score.mean) < 0.05 * score.mean:
            yield self._finding(
                NO_BETTER,
                "note",
                f"{evidence} Either the game is solved from the start, or its rewards do not tell good play "
                f"from bad. {self._check_game} examines them.",
            )
        else:
            yield self._finding(
                NO_BETTER,
                "warning",
                f"{evidence} So it has learned little or nothing. Check the game's rewards and "
                f"observations with {self._check_game}. If they are sound, raise "
                f"{self._key('max_steps')} or try another {self._key('learning_rate')}.",
            )

    def _cannot_judge(self, score: Score, baseline: Score) -> bool:
        """Whether the two scores are too weak as evidence, or the many training episodes contradict them."""
        if score.kind == "win_rate" and not (score.std or baseline.std):
            return True  # Every game was a draw, so the game may not signal who won.
        result = self._behavior.result
        if not self._replay and (score.cut or not result or result.episodes < 3 * baseline.episodes):
            return True
        late = self._late_training(baseline)
        return score.mean > baseline.mean and late is not None and checks.is_better(late, baseline)

    def _late_training(self, baseline: Score | None) -> Score | None:
        """The episodes of the last quarter. Their spread is not logged, so the baseline's is used."""
        behavior = self._behavior
        values = behavior.curves[RETURN].after(0.75 * behavior.steps).values
        if not (baseline and baseline.kind == "return" and behavior.result and len(values)):
            return None
        lengths = behavior.curves[EPISODE_LENGTH].after(0.75 * behavior.steps).values
        episodes = behavior.steps / 4 / lengths.mean() if len(lengths) else 1
        return Score(float(values.mean()), baseline.std, max(int(episodes), 1))

    def _collapsed(self) -> Iterator[Finding]:
        change = checks.collapse(*self._curve, self._start)
        if not change:
            return
        result, consequence = self._behavior.result, "The last policy is much worse than an earlier one."
        if result and (result.model_is == "best" or result.best_model):
            consequence += f" {result.best_model or result.model} is the best of those that were evaluated."
        unless = (
            "another agent learned to beat it" if self._may_compete else "you changed the game at a resume"
        )
        yield self._finding(
            COLLAPSED,
            "note" if self._may_compete else "warning",
            f"The {self._curve_name} reached {change.before:.4g} near step {change.step:,}, and fell to "
            f"{change.after:.4g} by the end. {consequence} Unless {unless}, the updates were too large: "
            f"lower {self._key('learning_rate')}, or raise {self._key('batch_size')}.",
        )

    def _still_improving(self) -> Iterator[Finding]:
        summary, change = self._run.summary, checks.late_rise(*self._curve, self._start)
        if not (change and summary) or summary.status == "failed" or summary.stop_reason == "score":
            return
        resume = "--resume" if self._run.from_mlagents_config else "run.resume=true"
        longer = f" and a larger {self._key('max_steps')}" if summary.stop_reason == "max_steps" else ""
        yield self._finding(
            "still_improving",
            "note",
            f"The {self._curve_name} rose from {change.before:.4g} to {change.after:.4g} between step "
            f"{change.step:,} and the end, so more training is likely to give a better model. "
            f"Continue with {resume}{longer}.",
        )

    def _low_entropy(self, severity: Severity) -> Iterator[Finding]:
        steps, entropy = self._behavior.curves[ENTROPY]
        gaussian = SATURATED in self._behavior.curves or bool((entropy < 0).any())
        if "beta" in self._trainer and (step := checks.entropy_gone(steps, entropy, gaussian=gaussian)):
            yield self._finding(
                "low_entropy",
                severity,
                f"The policy's entropy was gone by step {step:,} of {self._behavior.steps:,}, and ended at "
                f"{entropy[-1]:.2g}. From then on the agent hardly tried anything new. "
                + ("Raise " if severity == "warning" else "If the score is lower than you hoped, raise ")
                + f"{self._key('beta')}, or lower {self._key('learning_rate')}.",
            )

    def _poor_values(self, severity: Severity) -> Iterator[Finding]:
        explained = checks.unexplained_variance(self._behavior.curves[EXPLAINED_VARIANCE].values)
        if explained is not None:
            yield self._finding(
                "poor_value_function",
                severity,
                f"The value function never came to predict the returns: its explained variance stayed near "
                f"{explained:.2f}, where 1 is perfect. That makes the updates noisy. Check that "
                f"{self._method('CollectObservations')} gives the agent what its rewards depend on, and that "
                "observations and rewards are of about size 1.",
            )

    def _saturated(self, severity: Severity) -> Iterator[Finding]:
        if share := checks.saturation(self._behavior.curves[SATURATED].values):
            normalize = "normalize: true" if self._run.from_mlagents_config else "network.normalize=true"
            normalized = self._behavior.settings.get("network", {}).get("normalize")
            yield self._finding(
                "saturated_actions",
                severity,
                f"At the end, {share:.0%} of the continuous actions were at their limit of -1 or 1, where "
                "exploration no longer changes them. Unless full force is the best way to play, "
                + (f"lower {self._key('learning_rate')}" if normalized else f"set {normalize}")
                + f", and check that {self._method('OnActionReceived')} scales the actions up far enough.",
            )

    def _unfinished_lessons(self) -> Iterator[Finding]:
        behavior, summary = self._behavior, self._run.summary
        for parameter, number in summary.lessons.items() if summary else ():
            lessons = behavior.lessons(parameter)
            steps, numbers = behavior.curves[LESSON + parameter]
            if not len(steps) or number >= len(lessons) - 1:
                continue
            criteria = lessons[number]["completion_criteria"]
            if criteria["behavior"] in (None, behavior.name):
                since = checks.lesson_start(steps, numbers) if numbers[-1] == number else behavior.steps
                name = lessons[number]["name"] or f"Lesson{number}"
                yield self._unfinished_lesson(f"'{name}' of {parameter}", criteria, since)

    def _unfinished_lesson(self, lesson: str, criteria: Mapping[str, Any], since: int) -> Finding:
        behavior, measure, below = self._behavior, criteria["measure"], criteria["below"]
        curve = behavior.curves[_LESSON_METRICS.get(measure, measure)].after(since)
        evidence = (
            f"The run ended in the lesson {lesson}, after {behavior.steps - since:,} steps in it. The lesson "
            f"needs {measure} {'below' if below else 'above'} {criteria['threshold']:g}"
        )
        stuck, cure = False, "Train for longer."
        if len(curve.values):
            evidence += f", and the closest was {curve.values.min() if below else curve.values.max():.4g}"
            toward = -curve.values if below else curve.values
            approaching = checks.late_rise(curve.steps, toward, float(toward[0]))
            stuck = since < behavior.steps / 2 and len(toward) >= 4 and not approaching
        if stuck:
            cure = (
                "Ease the threshold or min_lesson_length in its completion_criteria, or add an easier lesson."
            )
        message = f"{evidence}. The agent never trained on the later lessons. {cure}"
        return self._finding("unfinished_lesson", "warning" if stuck else "note", message)

    @property
    def _start(self) -> float:
        """The level that the learning curve rose from."""
        untrained = self._behavior.untrained
        return untrained.mean if untrained else float(self._curve.values[0]) if len(self._curve.values) else 0

    @property
    def _check_game(self) -> str:
        if self._run.from_mlagents_config:
            return "`mlrl doctor CONFIG.yaml env.path=BUILD`"
        typed = [word for word in self._run.overrides if word.startswith(("env=", "env."))]
        named = [f"env={self._run.config.get('env', {}).get('name')}"]
        return f"`{command_line('mlrl', 'doctor', *(typed or named))}`"

    def _method(self, in_unity: str) -> str:
        """The method of the user's game that has this job."""
        in_python = self._run.config.get("env", {}).get("name") in ("gym", "pettingzoo")
        return "step()" if in_python else f"{in_unity}()"

    def _key(self, name: str) -> str:
        """A trainer's setting, as the user's config spells it. `target_kl` steers an automatic rate."""
        if name == "learning_rate" and self._trainer.get(name) == "auto":
            name = "target_kl"
        return name if self._run.from_mlagents_config else f"trainer.{name}"

    def _finding(self, kind: str, severity: Severity, message: str) -> Finding:
        return Finding(id=kind, severity=severity, behavior=self._behavior.name, message=message)
