from dataclasses import replace

import pytest
from doctor_faults import FAULTS, PlantedSettings
from hobby_games import HobbySettings

from mlrl.training.diagnosis.probing import examine
from tests.support.faulty import walk
from tests.support.runs import settings_of


@pytest.mark.parametrize(
    "name", ["RareReward", "EndingPays", "HugeRewards", "Instant", "WorldPositions", "LateReward"]
)
def test_a_planted_fault_is_found(name):
    fault, game = FAULTS[name], HobbySettings(game="roller")
    env = PlantedSettings(name="planted", game=game, fault=name, replays=False)
    findings = examine(replace(settings_of(*walk(), *fault.overrides), env=env), 5000).findings
    assert [each.id for each in findings if each.severity != "note"] == [fault.finding]
