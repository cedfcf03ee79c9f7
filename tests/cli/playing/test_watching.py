import pytest

from mlrl.cli.main import main
from mlrl.cli.playing.watching import watched
from mlrl.envs import ENVIRONMENTS
from tests.support.engine import engine_build, engine_settings
from tests.support.players import editor
from tests.support.runs import finished_run


@pytest.mark.slow
def test_one_copy_of_a_build_is_played_in_a_window_in_real_time(tmp_path, capsys):
    finished_run("run")
    game = ["env=unity", f"env.path={engine_build(tmp_path)}", "env.num_envs=3"]
    assert main(["eval", "run", *game, "--watch", "--episodes", "3"]) == 0
    (launch,) = engine_settings(tmp_path)
    assert (launch["time_scale"], launch["capture_rate"], launch["size"]) == ([1], [0], [1280, 720])
    assert "3DBall  episode 3  return" in capsys.readouterr().out


@pytest.mark.slow
def test_it_plays_until_the_game_is_closed(capsys):
    finished_run("run")
    with editor("3dball", stop_after=3000) as port:
        assert main(["eval", "run", "env=unity", f"env.port={port}", "--watch"]) == 0
    assert "episode 50 " in capsys.readouterr().out


def test_only_typed_settings_override_the_window():
    trained = {"path": "Game", "no_graphics": True, "time_scale": 3, "args": ["-batchmode", "-level", "2"]}
    env = watched(ENVIRONMENTS.validate({"name": "unity", **trained}), ["env.time_scale"])
    assert (env.no_graphics, env.time_scale, env.args) == (False, 3, ("-level", "2"))


def test_a_gymnasium_game_draws_itself():
    env = watched(ENVIRONMENTS.validate({"name": "gym", "id": "CartPole-v1", "num_envs": 8}), [])
    assert (env.num_envs, env.kwargs) == (1, {"render_mode": "human"})


@pytest.mark.parametrize(
    ("flags", "message"), [([], "Record it with --video"), (["--json"], "cannot be combined with --json")]
)
def test_bad_input(flags, message, capsys):
    finished_run("run")
    assert main(["eval", "run", "--watch", *flags]) == 2
    assert message in capsys.readouterr().err


def test_video_of_a_unity_game_points_to_watch(capsys):
    finished_run("run")
    with editor("3dball") as port:
        assert main(["eval", "run", "env=unity", f"env.port={port}", "--video", "film.gif"]) == 2
    assert "use --watch" in capsys.readouterr().err
