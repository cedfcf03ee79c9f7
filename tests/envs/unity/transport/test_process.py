import sys
from pathlib import Path

import pytest

from mlrl.core.errors import InputError
from mlrl.core.settings import parse
from mlrl.envs.unity.settings import UnitySettings
from mlrl.envs.unity.transport.process import command_line, find_program


def program(path):
    path = Path(path).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o755)
    return path


@pytest.mark.parametrize(
    ("platform", "given", "file"),
    [
        ("linux", "Game", "Game.x86_64"),
        ("linux", " Game.exe ", "Game.x86"),
        ("linux", "Game.x86_64", "Game"),
        ("linux", "my.apps/v1.2 é/Game.v2", "my.apps/v1.2 é/Game.v2.x86_64"),
        ("linux", "Build", "Build/Game.x86_64"),
        ("darwin", "Game.app", "Game.app/Contents/MacOS/Game"),
        ("darwin", "Game", "Game.app/Contents/MacOS/Product Name"),
        ("win32", "Game.x86_64", "Game.exe"),
        ("win32", "Build [1]", "Build [1]/Zelda.exe"),
    ],
)
def test_a_build_is_found_with_or_without_its_suffix(platform, given, file):
    program("Build [1]/UnityCrashHandler64.exe")
    expected = program(file)
    assert find_program(given, platform=platform) == expected


@pytest.mark.parametrize("path", ["Nowhere/Game", "", "/", "a\0b", "python3"])
def test_a_missing_build_is_bad_input(path):
    with pytest.raises(InputError, match=r"env\.eval_path: there is no build"):
        UnitySettings(eval_path=path).check()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permission")
def test_a_build_that_lost_its_permission_in_a_zip():
    program("Game.x86_64").chmod(0o644)
    with pytest.raises(InputError, match=r"chmod \+x"):
        find_program("Game", platform="linux")


def test_unitys_flags_come_first_and_the_port_is_two_words():
    line = command_line(Path("Game"), ["level 1", "-x"], 5005, False, Path("log"))
    assert line == [
        "Game",
        "-nographics",
        "-batchmode",
        "--mlagents-port",
        "5005",
        "-logFile",
        "log",
        "level 1",
        "-x",
    ]


def test_the_users_own_log_file_wins():
    line = command_line(Path("Game"), ["-LOGFILE", "mine"], 5005, True, Path("log"))
    assert line == ["Game", "--mlagents-port", "5005", "-LOGFILE", "mine"]


def test_mlrls_own_player_is_a_build_but_no_way_to_import_a_module():
    own = find_program("mlrl")
    assert command_line(own, ["player", "env=basic"], 1, True, Path("log"))[1:3] == [
        "player",
        "--mlagents-port",
    ]
    with pytest.raises(InputError, match="would import a module"):
        command_line(own, ["player", "env=gym", "++env.id='evil:A-v0'"], 1, True, Path("log"))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"num_envs": 2}, "env.num_envs: 2 players need a build"),
        ({"path": "Game", "port": 65535, "num_envs": 2}, "env.port: 65535 is too high"),
        ({"time_scale": 1e40}, "env.time_scale"),
        ({"width": 2**31}, "env.width"),
        ({"no_grafics": True}, "Did you mean 'no_graphics'"),
    ],
)
def test_bad_settings(keys, words):
    with pytest.raises(InputError, match=words):
        parse(UnitySettings, keys, "env")


def test_the_editor_has_no_copy_to_evaluate_in_unless_a_build_is_given():
    assert UnitySettings().for_evaluation(10) is None
    copy = UnitySettings(eval_path="Test", eval_time_scale=1, port=5004, host="0.0.0.0").for_evaluation(10)
    assert (copy.path, copy.time_scale, copy.port, copy.host) == ("Test", 1, None, "localhost")


def test_a_run_is_labelled_by_its_build():
    assert [UnitySettings(path=path).label for path in (None, r"C:\Games\Hop.exe", "a/Hop")] == [
        "unity",
        "Hop",
        "Hop",
    ]
