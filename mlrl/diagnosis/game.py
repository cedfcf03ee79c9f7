"""Runs the checks of a game on one behavior's transitions, and words what they find."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mlrl.core.specs import ActionSpec
from mlrl.diagnosis import observations, rewards
from mlrl.diagnosis.advice import ADVICE
from mlrl.diagnosis.probes import MAX_CONSTANT_STEPS, Probe
from mlrl.diagnosis.transitions import Transitions, is_summarized
from mlrl.runs.records import Finding, Severity

MIN_STEPS = 500
"""Fewer transitions than this are not judged."""
_MIN_REWARD_STEPS = 1500
_MIN_EPISODES, _MANY_EPISODES = 5, 100
_MIN_DECISIONS = 200
"""Before this many, an episode may still be in its countdown."""
_USUAL_GAMMA = 0.99


@dataclass(frozen=True)
class TrainingContext:
    """What decides whether a trait of a game is a fault, and the terms in which to explain it."""

    behavior: str = ""
    unity: bool = True
    gamma: float = _USUAL_GAMMA
    """The highest discount factor that training can use."""
    reward_strength: float = 1.0
    """What the game's reward is multiplied by. 0 if training does not use it."""
    normalizes_observations: bool = False
    normalizes_values: bool | None = False
    """None if the trainer has no such setting."""
    has_other_signal: bool = False
    """Whether curiosity or demonstrations guide the agent too."""
    has_other_behaviors: bool = False

    def fault(self, id: str, severity: Severity, evidence: str, more: str = "") -> Finding:
        """The evidence and the fault's advice. `more` is a cure that needs no change to the game."""
        message = f"{evidence} {ADVICE[id].text(self.unity)} {more}".rstrip()
        return Finding(id=id, severity=severity, behavior=self.behavior, message=message)

    def note(self, id: str, message: str) -> Finding:
        return Finding(id=id, severity="note", behavior=self.behavior, message=message)


def check_game(
    data: Transitions, context: TrainingContext, dead_actions: Sequence[int] = ()
) -> list[Finding]:
    """A fault that only follows from another one is left out, like the identical starts of a blind agent."""
    if len(data) < MIN_STEPS:
        return []
    findings = list(_episode_lengths(data, context))
    barely_begun = not data.episodes.ended.any() and data.episodes.length.max() < _MIN_DECISIONS
    if barely_begun or any(finding.id == "instant_episodes" for finding in findings):
        return [*findings, *_observation_scale(data, context)]

    blindness = list(_blindness(data, context))
    findings += [*blindness, *_observation_scale(data, context)]
    dead = list(_dead_actions(data.spec.actions, dead_actions, len(data), context))
    if any(finding.severity == "error" for finding in blindness):
        # If the rewards stand still too, it may be that no action works at all.
        frozen = not np.diff(data.reward)[(data.age > 0)[1:] & ~data.terminated[1:]].any()
        findings += [finding for finding in dead if frozen and finding.severity == "error"]
    else:
        findings += [*dead, *_identical_starts(data, context), *_uneven_areas(data, context)]
    if len(data) < _MIN_REWARD_STEPS or not context.reward_strength:
        return findings
    if sparse := list(_sparse_reward(data, context)):
        # Rewards may look tiny only because the large one was not found.
        return [*findings, *sparse, *(_reward_scale(data, context) if np.abs(data.reward).max() > 1 else ())]
    for check in (_reward_scale, _ending_pays, _short_horizon):
        findings += check(data, context)
    return findings


def _episode_lengths(data: Transitions, context: TrainingContext) -> Iterator[Finding]:
    episodes = data.episodes
    length, ended = episodes.length, episodes.ended
    if episodes.are_endless:
        evidence = f"No episode ended in {len(data):,} steps, and the longest had {length.max():,} decisions."
        yield context.fault("endless_episodes", "warning", evidence)
    elif not ended.any():
        yield context.note(
            "endless_episodes",
            f"No episode ended, but the longest had only {length.max():,} decisions. To find out whether "
            f"they end, use --steps {episodes.steps_to_see_an_end}, or fewer agents.",
        )
    elif usual := episodes.instant_length:
        share, decisions = np.mean(length[ended] == usual), f"{usual} decision{'s' * (usual > 1)}"
        evidence = f"{share:.0%} of {ended.sum():,} episodes ended after {decisions}."
        yield context.fault("instant_episodes", "warning", evidence)


def _blindness(data: Transitions, context: TrainingContext) -> Iterator[Finding]:
    constant, going_on = observations.constant_values(data.obs), ~(data.terminated | data.truncated)
    if constant[data.newest].all():
        evidence = f"No observation changed in {len(data):,} steps: {_sensor_names(data)}."
        yield context.fault("constant_observations", "error", evidence)
        return
    changed = (data.obs != data.next_obs)[going_on].any(axis=0)
    if going_on.sum() >= MIN_STEPS / 2 and not changed[data.newest].any():
        evidence = f"In {len(data):,} steps, no observation changed during an episode: {_sensor_names(data)}."
        # An agent that only advises the others may need no more than what it saw at the start.
        severity: Severity = "warning" if context.has_other_behaviors else "error"
        yield context.fault("stale_observations", severity, evidence)
        return
    constant &= observations.constant_values(data.next_obs)
    blank = np.zeros_like(constant)
    for sensor, columns in zip(data.spec.sensors, data.columns, strict=True):
        whole = constant[columns][data.newest[columns]].all()
        blank[columns] = whole and len(sensor.shape) == 3 and sensor.dtype == "uint8"
        constant[columns] &= whole or not (is_summarized(sensor) or len(sensor.shape) > 1)
    if blank.any():
        evidence = f"One image never changed in {len(data):,} steps: {_value_names(data, blank)}."
        yield context.fault("constant_observations", "warning", evidence)
    elif constant.any():
        yield context.note(
            "constant_observations",
            f"{constant.sum()} of {len(constant)} values never changed: {_value_names(data, constant)}. "
            "That is harmless if they are unused, or belong to situations that this play did not reach.",
        )


def _observation_scale(data: Transitions, context: TrainingContext) -> Iterator[Finding]:
    pixels = np.zeros(data.obs.shape[1], bool)
    for sensor, columns in zip(data.spec.sensors, data.columns, strict=True):
        pixels[columns] = len(sensor.shape) == 3
    large = observations.large_values(data.obs)
    if (large & pixels).any():
        evidence = (
            f"Pixels reach {np.abs(data.obs[:, pixels]).max():.3g} in {_value_names(data, large & pixels)}."
        )
        yield context.fault("observation_scale", "warning", evidence, "Images are never normalized.")
        return
    if large.any():
        evidence = f"Observations reach {np.abs(data.obs).max():.3g}, in {_value_names(data, large)}."
    elif not pixels.any() and observations.are_tiny(data.obs[:, data.newest]):
        spread = np.ptp(data.obs[:, data.newest], axis=0).max()
        evidence = f"No observation varies by more than {spread:.2g}: {_sensor_names(data)}."
    else:
        return
    if context.normalizes_observations:
        yield context.note("observation_scale", f"{evidence} network.normalize=true takes care of that.")
    else:
        in_config = " (in an ML-Agents config, normalize: true under network_settings)" * context.unity
        yield context.fault(
            "observation_scale", "warning", evidence, f"Or set network.normalize=true{in_config}."
        )


def _dead_actions(
    spec: ActionSpec, dead: Sequence[int], steps: int, context: TrainingContext
) -> Iterator[Finding]:
    usable = spec.continuous + sum(size > 1 for size in spec.branches)
    if not usable:
        yield context.fault(
            "dead_action", "error", f"The agent has nothing to choose from (actions: {spec})."
        )
    elif dead:
        names = ", ".join(_action_name(spec, action, context.unity) for action in dead)
        evidence = f"In {steps:,} steps, neither observations nor rewards responded to {names}."
        yield context.fault("dead_action", "error" if len(dead) == usable else "warning", evidence)


def _identical_starts(data: Transitions, context: TrainingContext) -> Iterator[Finding]:
    first, obs = data.episodes.first, data.obs[:, data.newest]
    if not observations.starts_alike(obs[first], data.agent[first], np.ptp(obs, axis=0)):
        return
    evidence = f"In {len(first):,} episodes, an agent's first observation was always the same."
    if observations.is_tabular(obs) or np.ptp(data.team) > 0:
        yield context.note(
            "identical_starts", f"{evidence} That is usual in a maze, a board game or a match."
        )
    else:
        yield context.fault("identical_starts", "warning", evidence)


def _uneven_areas(data: Transitions, context: TrainingContext) -> Iterator[Finding]:
    """Teammates share an area and may have different roles, and teams may play on opposite sides."""
    rows = data.team == data.team[0]
    area = np.where(data.group != 0, -data.group, data.agent)[rows]
    obs = data.obs[rows][:, data.newest]
    offset = np.zeros_like(data.newest)
    offset[data.newest] = observations.offset_values(obs, area, data.episode[rows])
    if offset.any():
        values = data.obs[rows, offset.argmax()]
        ranges = (values[area == area[row]] for row in (values.argmin(), values.argmax()))
        one, other = (f"{each.min():.3g} to {each.max():.3g}" for each in ranges)
        evidence = (
            f"The range of {_value_names(data, offset)} depends on the agent. The first of them is {one} "
            f"for one agent, and {other} for another."
        )
        yield context.fault("uneven_areas", "warning", evidence)


def _sparse_reward(data: Transitions, context: TrainingContext) -> Iterator[Finding]:
    reward, totals = data.reward, data.episodes
    speed_counts = reward.any() and len(np.unique(totals.length[totals.ended])) > 1
    if not reward.any():
        unusual, evidence = 0, f"Every reward in {len(data):,} steps was 0."
    elif totals.ended.sum() < _MIN_EPISODES:
        unusual, usual = rewards.count_unusual(reward), f"{np.median(reward):.3g}"
        if unusual >= _MIN_EPISODES or totals.terminated.any():
            return
        evidence = f"In {len(data):,} steps, {unusual or 'none'} of the rewards differed from {usual}."
    else:
        scores, steps = _comparable_scores(data)
        unusual, usual = rewards.count_unusual(scores), f"{np.median(scores):.3g}"
        always_wins = not data.choices and speed_counts and np.median(scores) > 0
        if always_wins or not rewards.is_rare(unusual, len(scores), steps):
            return
        but = f" but {unusual} of" * bool(unusual)
        evidence = f"In {steps:,} steps, all{but} {len(scores):,} episodes scored {usual}."
        if not rewards.is_surely_rare(unusual, len(scores)):
            more = "That may be enough to learn from. If training stalls, reward progress towards the goal."
            yield context.note("rare_reward", f"{evidence} {more}")
            return

    # With a steady cost, reaching a goal would pay by ending the episode, as in MountainCar.
    if not unusual and np.median(reward) >= 0:
        certain = not (context.has_other_signal or speed_counts)
        yield context.fault("no_reward", "error" if certain else "warning", evidence)
    elif context.has_other_signal:
        yield context.note("rare_reward", f"{evidence} Curiosity or demonstrations are on, which helps.")
    else:
        unseen = "No episode did better, so also check that the game pays for the goal at all."
        yield context.fault("rare_reward", "warning", evidence, "" if unusual else unseen)


def _comparable_scores(data: Transitions) -> tuple[np.ndarray, int]:
    """The returns to judge a reward's rarity by, and the steps that they took."""
    totals = data.episodes
    if not data.choices:
        return totals.score[totals.ended], len(data)
    probe = data.choices["probe"]
    # A new policy explores like the random probe, but those episodes alone must be many and not all alike.
    random = totals.ended & (probe[totals.first] == Probe.RANDOM)
    if random.sum() >= _MANY_EPISODES and rewards.count_unusual(totals.score[random]):
        return totals.score[random], int(totals.length[random].sum())
    # Where only the goal ends an episode, finished episodes may all score alike, unlike the stuck ones.
    stuck = data.episode[(probe >= Probe.IDLE) & (data.age == MAX_CONSTANT_STEPS - 1)]
    early_scores = np.bincount(data.episode, data.reward * (data.age < MAX_CONSTANT_STEPS))
    return np.concatenate([totals.score[totals.ended], early_scores[stuck]]), len(data)


def _reward_scale(data: Transitions, context: TrainingContext) -> Iterator[Finding]:
    """A probe that repeats one costly action would exaggerate the returns."""
    rows = data.choices["probe"] == Probe.RANDOM if data.choices else np.ones(len(data), bool)
    reward = np.where(rows | data.terminated, data.reward, 0) * context.reward_strength
    if not rewards.is_misscaled(reward, data.episode):
        return
    largest, scores = np.abs(data.reward).max(), data.episodes.score
    evidence = (
        f"The largest reward is {largest:.3g}, and returns go from {scores.min():.3g} to {scores.max():.3g}."
    )
    if context.normalizes_values:
        yield context.note("reward_scale", f"{evidence} trainer.normalize_value=true takes care of that.")
    else:
        cures = ["trainer.normalize_value=true"] * (context.normalizes_values is not None)
        cures.append(f"reward_signal.extrinsic.strength={10.0 ** -round(np.log10(largest)):g}")
        yield context.fault("reward_scale", "warning", evidence, f"Or set {' or '.join(cures)}.")


def _ending_pays(data: Transitions, context: TrainingContext) -> Iterator[Finding]:
    policy = data.choices.get("probe", np.zeros(len(data), int))
    if found := rewards.cheap_ending(data.reward, data.episode, data.terminated, policy):
        evidence = (
            f"Losing costs {found.penalty:.3g}, but each step costs {found.step_cost:.3g} or more, so "
            f"playing on for {found.steps_saved:,} decisions costs {found.step_cost * found.steps_saved:.3g}."
        )
        yield context.fault("ending_pays", "warning", evidence)


def _short_horizon(data: Transitions, context: TrainingContext) -> Iterator[Finding]:
    delay, gamma = rewards.reward_delay(data.reward, data.episode, data.age), context.gamma
    if delay is None:
        return
    evidence = f"The first reward of any size comes {delay:,} or more decisions into an episode"
    if rewards.is_beyond_horizon(delay, gamma):
        evidence += f", where a gamma of {gamma:.4g} leaves {gamma**delay:.2g} of it."
        enough = 1 - 10.0 ** -np.ceil(np.log10(delay))
        yield context.fault(
            "short_horizon", "warning", evidence, f"Or set reward_signal.extrinsic.gamma={enough:g}."
        )
    elif rewards.is_beyond_horizon(delay, _USUAL_GAMMA):
        yield context.note("short_horizon", f"{evidence}. A gamma of up to {gamma:.4g} sees that far.")


def _action_name(spec: ActionSpec, action: int, unity: bool) -> str:
    if action < spec.continuous:
        return f"continuous action {action}" + f" (actions.ContinuousActions[{action}])" * unity
    branch = action - spec.continuous
    return f"discrete branch {branch}" + f" (actions.DiscreteActions[{branch}])" * unity


def _sensor_names(data: Transitions) -> str:
    return _value_names(data, np.ones(data.obs.shape[1], bool)) or "it has no sensor"


def _value_names(data: Transitions, chosen: np.ndarray) -> str:
    """Names these columns of `obs`, as in "sensor 0 ('rays') at index 2, 5 to 9"."""
    parts = []
    for number, (sensor, columns) in enumerate(zip(data.spec.sensors, data.columns, strict=True)):
        name = f"sensor {number}" + f" ('{sensor.name}')" * bool(sensor.name)
        indices = np.flatnonzero(chosen[columns])
        if len(indices) == len(columns) or (len(indices) and is_summarized(sensor)):
            parts.append(name)
        elif len(indices) and len(sensor.shape) == 2:
            parts.append(f"{name} at feature {_spans(np.unique(indices % sensor.shape[1]))}")
        elif len(indices):
            parts.append(f"{name} at index {_spans(indices)}")
    return " and ".join(parts)


def _spans(indices: np.ndarray, most: int = 8) -> str:
    runs = np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1)
    spans = [f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs]
    return ", ".join(spans[:most]) + ", ..." * (len(spans) > most)
