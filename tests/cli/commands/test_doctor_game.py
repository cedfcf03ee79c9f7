import json

import pytest

from mlrl.cli.main import main
from tests.support.faulty import walk
from tests.support.mlagents import written
from tests.support.players import Scripted, build, editor


def doctor(capsys, *arguments, status=0):
    assert main(["doctor", *map(str, arguments), "--json"]) == status
    return json.loads(capsys.readouterr().out)


def test_it_describes_a_game(capsys):
    assert main(["doctor", "env=3dball", "--steps", "3000"]) == 0
    shown = capsys.readouterr().out
    for text in ("steps a second", "8 values", "2 continuous", "Random play:", "Idle play:", "No problems"):
        assert text in shown


def test_an_error_gives_status_1(capsys):
    (finding,) = doctor(capsys, *walk("blind"), "--steps", 600, status=1)["findings"]
    assert finding.keys() == {"id", "severity", "behavior", "message"}
    assert (finding["id"], finding["severity"]) == ("constant_observations", "error")


@pytest.mark.slow
def test_a_build_is_probed_with_the_settings_of_an_ml_agents_config(capsys, tmp_path):
    config = written("behaviors:\n  3DBall: {}\n  Goalie: {}")
    result = doctor(capsys, config, f"env.path={build(tmp_path)}", "--steps", 3000)
    assert list(result["behaviors"]) == ["3DBall"]
    assert [(each["id"], each["behavior"]) for each in result["findings"]] == [("no_decisions", "Goalie")]


def test_leaving_play_mode_reports_on_the_steps_so_far(capsys):
    with editor(stop_after=1000) as port:
        result = doctor(capsys, "env=unity", f"env.port={port}")
    assert 900 < result["steps"] < 1100


@pytest.mark.slow
def test_a_build_whose_agents_never_decide(capsys, tmp_path):
    game = build(tmp_path, Scripted(), hang_after=1)
    result = doctor(capsys, "env=unity", f"env.path={game}", "env.timeout_wait=15", status=1)
    assert "no_decisions" in [finding["id"] for finding in result["findings"]]
