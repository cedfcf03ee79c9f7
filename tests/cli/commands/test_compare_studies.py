import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from mlrl.cli.main import main
from tests.support.reports import fake_parent, fake_run, fake_study

SCORES = {
    ("ppo", "CartPole-v1"): [400, 450, 500],
    ("ppo", "Acrobot-v1"): [-120, -110, -100],
    ("dqn", "CartPole-v1"): [100, 200, 300],
    ("dqn", "Acrobot-v1"): [-500, -300, -140],
}


@pytest.fixture
def compare(capsys):
    def run(*arguments, scores=SCORES):
        fake_study(Path("outputs/study"), scores)
        assert main(["compare", "study", *arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)

    return run


def iqms(groups):
    return {group["label"]: round(group["iqm"], 4) for group in groups}


def test_compares_within_each_game_and_then_across(compare):
    result = compare()
    assert iqms(result["envs"]["CartPole-v1"]["groups"]) == {"trainer=ppo": 450, "trainer=dqn": 200}
    assert result["envs"]["Acrobot-v1"]["reference"] == {"low": -500, "high": -100}
    assert len({group["label"] for group in result["groups"]}) == 4
    # The middle four of .75 .875 .95 .975 1 1, and of 0 0 .25 .5 .5 .9.
    assert iqms(result["aggregate"]) == {"trainer=ppo": 0.95, "trainer=dqn": 0.3125}
    assert all(each["low"] < each["iqm"] < each["high"] for each in result["aggregate"])
    assert result["improvements"] == [{"label": "trainer=ppo", "over": "trainer=dqn", "probability": 1}]
    assert result["answer"] == "Across 2 games, trainer=ppo is better than trainer=dqn"
    assert result["envs"]["Acrobot-v1"]["answer"] == "trainer=ppo leads, but is not proven"
    assert (
        "more than trainer: also in network.num_layers. Each trainer has its own tuned"
        in result["warnings"][1]
    )


def test_an_experiment_in_another_game_does_not_hide_the_tuned_settings(compare):
    for seed, overrides in enumerate(([], ["+experiment=wide"])):
        fake_run(Path(f"other/{seed}"), seed, 1, network={"units": seed}, info={"overrides": overrides})
    assert any(
        "more than trainer: also in network.num_layers" in line for line in compare("other")["warnings"]
    )


def test_winning_one_game_each_proves_nothing(compare):
    assert not compare(scores=SCORES | {("dqn", "Acrobot-v1"): [-90, -80, -70]})["proven"]


@pytest.mark.parametrize("references", [["CartPole-v1=0,1000", "Acrobot-v1=-500,0"], ["scores.yaml"]])
def test_takes_the_users_references(compare, references):
    Path("scores.yaml").write_bytes(
        b"\xef\xbb\xbfCartPole-v1: [0, 1e3]\r\nAcrobot-v1: [-500, 0]\r\nPong: [0, 1]"
    )
    result = compare(*(word for each in references for word in ("--reference", each)))
    assert iqms(result["aggregate"])["trainer=ppo"] == pytest.approx((0.45 + 0.5 + 0.76 + 0.78) / 4)


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("CartPole-v1=0,500", "none is given for Acrobot-v1"),
        ("CartPole-v1=5,5", "a low and a higher score"),
        ("CartPole-v1=0,nan", "a low and a higher score"),
        ("CartPole-v1=0,1,5", "a low and a higher score"),
        ("missing.yaml", "does not exist"),
    ],
)
def test_refuses_bad_references(reference, message, capsys):
    fake_study(Path("study"), SCORES)
    assert main(["compare", "study", "--reference", reference]) == 2
    assert message in capsys.readouterr().err


def test_pools_only_the_games_that_every_group_played(compare):
    result = compare(scores=SCORES | {("ppo", "Pendulum-v1"): [-200], ("c51", "CartPole-v1"): [9999]})
    assert iqms(result["aggregate"]) == {"trainer=ppo": 0.95, "trainer=dqn": 0.3125}
    assert "leaves out Pendulum-v1, trainer=c51," in result["warnings"][1]


def test_a_game_in_which_all_tie_favors_nobody(compare):
    result = compare(scores={cell: [7, 7] for cell in SCORES})
    assert iqms(result["aggregate"]) == {"trainer=ppo": 0.5, "trainer=dqn": 0.5}
    assert result["answer"].endswith("are tied")


def test_games_with_nothing_in_common_are_not_ranked(compare):
    result = compare(scores={("ppo", "CartPole-v1"): [500], ("dqn", "Acrobot-v1"): [-90]})
    assert result["aggregate"] == result["improvements"] == []
    assert "not ranked" in result["answer"]


def test_builds_of_one_multirun_are_different_games_despite_one_behavior_name(capsys):
    path = fake_parent(Path("levels"), "multirun").path
    for name in ("Easy", "Hard"):
        fake_run(path / name, 1, len(name), env={"name": "unity", "path": f"C:\\games\\{name}.exe"})
    assert main(["compare", "levels", "--json"]) == 0
    assert list(json.loads(capsys.readouterr().out)["envs"]) == ["Easy", "Hard"]


def test_a_table_format_prints_only_the_table(capsys):
    fake_study(Path("study"), SCORES)
    assert main(["compare", "study", "--format", "csv"]) == 0
    output = capsys.readouterr()
    assert len(output.out.splitlines()) == 7
    assert "Too few seeds" in output.err


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_saves_figures_in_which_users_text_stays_text(compare):
    text = r"../$\oops$ <b> 猫"
    compare(
        "--figures", "figures", scores={(t, game): [1, len(t)] for t in ("ppo", text) for game in ("a", text)}
    )
    names = ["aggregate", "curves", "profiles", "scores-a", "scores-_._$_oops$ _b_ 猫"]
    assert {path.name for path in Path("figures").iterdir()} == {
        f"{name}.{suffix}" for name in names for suffix in ("pdf", "png", "svg")
    }
    assert {text, f"trainer={text}"} < set(ElementTree.parse("figures/curves.svg").getroot().itertext())
