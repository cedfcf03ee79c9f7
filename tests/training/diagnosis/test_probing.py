import re
from dataclasses import replace

import pytest

from mlrl.core.specs import ActionSpec
from mlrl.training.diagnosis import probing
from mlrl.training.diagnosis.probing import examine
from tests.support.faulty import walk
from tests.support.players import CAMERA, VECTOR, Scripted
from tests.support.runs import settings_of


def alarms(settings, steps=4500):
    found = examine(settings, steps)
    assert found.steps <= steps
    return {each.id: each for each in found.findings if each.severity != "note"}


@pytest.mark.parametrize(
    ("trait", "expected"),
    [
        ("", []),
        ("delayed_gear", []),
        ("rare_gear", []),
        ("dead_gear", ["dead_action"]),
        ("dead_gear_noisy", ["dead_action"]),
        ("unpaid", ["no_reward"]),
        ("blind", ["constant_observations"]),
        ("stale", ["stale_observations"]),
        ("fixed_start", ["identical_starts"]),
        ("endless", ["endless_episodes"]),
        ("nan", ["not_finite"]),
    ],
)
def test_a_fault_is_found_and_a_healthy_trait_is_not(trait, expected):
    found = alarms(settings_of(*walk(trait)))
    assert list(found) == expected
    assert all("discrete branch 1." in each.message for each in found.values() if each.id == "dead_action")


def test_a_game_in_which_nothing_moves_has_dead_actions_too():
    found = alarms(settings_of(*walk("frozen")))
    assert list(found) == ["stale_observations", "dead_action"]
    assert found["dead_action"].severity == "error"


def test_a_blind_agent_whose_rewards_move_is_not_told_of_dead_actions(monkeypatch):
    monkeypatch.setattr(probing, "inert_actions", lambda data: [0, 1])
    monkeypatch.setattr(probing._Prober, "_repeats", lambda *arguments: False)
    assert list(alarms(settings_of(*walk("blind")), 1000)) == ["constant_observations"]


@pytest.mark.parametrize(("length", "expected"), [(10**6, True), (1000, False)])
def test_a_scene_of_many_agents_is_told_how_many_steps_show_whether_episodes_end(length, expected):
    game = Scripted(specs={"A": replace(VECTOR, actions=ActionSpec(continuous=1))}, agents=24, length=length)
    settings = replace(settings_of(), env=game)
    (note,) = [each for each in examine(settings, 2400).findings if each.id == "endless_episodes"]
    assert note.severity == "note"
    needed = int(re.search(r"--steps (\d+)", note.message)[1])
    assert ("endless_episodes" in alarms(settings, needed)) == expected


def test_scale_is_only_a_note_where_the_settings_handle_it():
    def severities(*overrides):
        return [(each.id, each.severity) for each in examine(settings_of(*overrides), 600).findings]

    assert severities(*walk("pixels"), "tuned=none") == [("observation_scale", "warning")]
    assert severities(*walk("pixels"), "network.normalize=true") == [("observation_scale", "note")]


def test_an_action_that_only_counts_given_the_cue_is_alive_among_dead_ones():
    game = Scripted(specs={"Eye": CAMERA, "Hand": VECTOR}, agents=20, teams=2, late={"Hand": 5})
    found = examine(replace(settings_of(), env=game), 14_000).findings
    dead = {each.behavior: each.message for each in found if each.id == "dead_action"}
    assert "responded to discrete branch 1 (actions.DiscreteActions[1])." in dead["Eye"]
    assert "responded to continuous action 1 (actions.ContinuousActions[1])." in dead["Hand"]


def test_a_game_whose_agents_never_decide(monkeypatch):
    monkeypatch.setattr(probing, "_SILENT_SECONDS", 0.01)
    assert list(alarms(replace(settings_of(), env=Scripted(late={"Scripted": 10**9})))) == ["no_decisions"]
