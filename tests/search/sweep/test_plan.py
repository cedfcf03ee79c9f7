from pathlib import Path

import pytest

from mlrl.algorithms import TRAINERS
from mlrl.cli.main import main
from mlrl.config.compose import Request
from mlrl.core.errors import InputError
from mlrl.core.settings import as_data, flatten
from mlrl.search.sweep.files import shipped_space, shipped_sweeps
from mlrl.search.sweep.plan import make_plan
from tests.support.sweeps import RATES


def plan(*words, file=None):
    return make_plan([file] if file else [], Request(("tuned=none", *words)))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["trainer.learning_rat=interval(0, 1)"], "Did you mean 'learning_rate'"),
        (["trainer.learning_rate=interval(1, 0)"], "is empty"),
        (
            ["trainer.lambd=interval(0.5, 2)"],
            "trainer.lambd=2.0: should be less than or equal to 1 (in the search space)",
        ),
        (["trainer.num_epoch=interval(1, 9)"], "int(interval(1, 9))"),
        (["network=mlp,lstn"], "Did you mean 'lstm'"),
        (["curriculum.mas=1,2"], "Did you mean 'mass'"),
        (["seed=1,2"], "seed: cannot be searched"),
        (["env=basic,3dball"], "different games"),
        (["env=gym", "env.id=CartPole-v1,Acrobot-v1"], "env.id"),
        ([RATES, "sweep.enqueue={trainer.learning_rate:0.5}"], "is not in the search space"),
        (["sweep.enqueue=[{trainer.bta:1}]"], "Did you mean 'beta'"),
        (["sweep.enqueue=[3]"], "should be a list of settings"),
        (["sweep.start_from=nowhere"], "sweep.start_from: 'nowhere' is not"),
        (["sweep.envs=[basic,3dbal]"], "Did you mean '3dball'"),
        (["sweep.trial_seeds=2", "sweep.pruner=median"], "takes one run per trial"),
        (["eval.env_settings.agnts=1"], "Did you mean 'agents'"),
        (["eval.parameters.mass=1,2"], "scored in the same way"),
        (["behaviors.3DBall.trainer.beta=0.5", "trainer.beta=0,1"], "Search behaviors.3DBall.trainer.beta"),
        (["ppo", "sac"], "a second sweep"),
        (["env=unity"], "Unity Editor"),
        (["env=unity", "env.eval_path=Game"], "Unity Editor"),
        (["env=unity", "env.path=Game", "env.eval_player=false"], "env.eval_player=false provides none"),
        (["env=gym", "env.id=CartPole-v1", "env.eval_player=false"], "env.eval_player=false provides none"),
        (["env=none", "trainer=bc", "cloning.demo_path=a.demo"], "env=none provides none"),
        (["lerning_rate"], "Did you mean 'learning_rate'"),
        (["sweep.trails=3"], "Did you mean 'trials'"),
        (["sweep.trials=10001"], "10000"),
        (["sweep.objective=scor"], "Did you mean 'score'"),
        (["sweep.objective=steps_to_target"], "sweep.target"),
        (["sweep.objective=[score,auc]", "sweep.pruner=median"], "takes one objective"),
        (["sweep.sampler=grid", RATES], "Use choice or range"),
        (["sweep.behavior=3dbal"], "Did you mean '3DBall'"),
        (["run.workers=0"], "run.workers"),
        (["run.resume=true"], "no sweep in outputs"),
    ],
)
def test_bad_input_exits_2_and_leaves_nothing(words, message, capsys):
    assert main(["sweep", *words]) == 2
    assert message in capsys.readouterr().err
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    ("text", "key", "typed"),
    [
        ("trials: 0", "sweep.trials", "sweep.trials=0"),
        ("behavior: Nobody", "sweep.behavior", "sweep.behavior=Nobody"),
        ("overrides: [trainer.bta=1]", "trainer.bta", "trainer.bta=1"),
        ("space: {seed: [1, 2]}", "seed", "seed=1,2"),
        ("space: {trainer: {lambd: [0.5, 2]}}", "trainer.lambd", "sweep.space.trainer.lambd=0.5,2"),
        ("space: {network: [mlp], network=mlp: {trainer.bta: [1, 2]}}", "trainer.bta", "trainer.bta=1"),
    ],
)
def test_an_error_names_the_sweep_file_unless_its_key_was_typed(text, key, typed):
    path = Path("mine.yaml")
    path.write_text(text)
    for overrides, file in [((), path), ((typed,), None)]:
        with pytest.raises(InputError) as raised:
            plan(*overrides, file=path)
        assert (raised.value.key, raised.value.file) == (key, file)


@pytest.mark.parametrize("name", sorted(shipped_sweeps().keys() - {"bc"}))
def test_every_shipped_sweep_is_valid(name):
    assert make_plan([name], Request()).space.dimensions


@pytest.mark.parametrize("trainer", TRAINERS.names)
def test_every_trainer_has_the_keys_of_its_default_space(trainer):
    own = flatten({"trainer": as_data(TRAINERS.validate(trainer))})
    searched = {key for key in shipped_space(trainer) if key.startswith("trainer.")}
    assert searched and searched <= own.keys()


def test_the_command_line_wins_over_a_file_as_windows_saves_it():
    text = "overrides: [env=basic, seed=1]\ntrials: 9\n"
    text += "space:\n  trainer.beta: [0.1, 0.2]\n  trainer.lambd: 0.8,0.9\n"
    Path("mine.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    made = plan("seed=2", "sweep.trials=3", "trainer.beta=0.5", "trainer.lambd=0.7,1", file=Path("mine.yaml"))
    assert (made.base.env.name, made.base.seed, made.sweep.trials) == ("basic", 2, 3)
    assert made.space.as_data() == {"trainer.beta": "choice(0.1, 0.2)", "trainer.lambd": "choice(0.7, 1)"}
    assert made.baseline == {"trainer.beta": 0.5, "trainer.lambd": 0.95}


def test_the_baseline_covers_groups_and_a_games_defaults():
    made = plan("network=mlp,lstm", "curriculum=none,3dball_gravity", "curriculum.mass=interval(0.5, 4)")
    assert made.baseline == {"network": "mlp", "curriculum": "none", "curriculum.mass": 1.0}


def test_no_trial_is_scored_on_an_easier_game():
    made = plan("curriculum.gravity=12", "sweep.space.curriculum.mass=1,2", "curriculum.scale=1,5")
    config = made.games[0].trial_config({"curriculum.scale": 5, "curriculum.gravity": 1}, seed=0)
    assert config["curriculum"] == {"gravity": 1, "scale": 5}
    assert config["eval"]["parameters"] == {"gravity": 12, "scale": 1}


def test_trial_steps_shorten_every_behavior_but_not_the_winner():
    made = plan(RATES, "sweep.trial_steps=800", "behaviors.3DBall.trainer.max_steps=9000")
    short, full = made.games[0].trial_config(None, 0), made.games[0].full_config(None)
    assert short["trainer"]["max_steps"] == short["behaviors"]["3DBall"]["trainer"]["max_steps"] == 800
    assert short["eval"]["interval"] == short["trainer"]["summary_freq"] == 100
    assert full["behaviors"]["3DBall"]["trainer"]["max_steps"] == 9000


def test_a_length_that_trial_steps_would_hide_cannot_be_searched(capsys):
    assert main(["sweep", "env=basic", "sweep.trial_steps=500", "trainer.max_steps=1000,9000"]) == 2
    assert "because sweep.trial_steps sets it" in capsys.readouterr().err
