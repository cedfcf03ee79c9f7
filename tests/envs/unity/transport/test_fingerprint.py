import shutil
from pathlib import Path

import pytest

from mlrl.envs.unity.transport.fingerprint import fingerprint
from mlrl.utils.files import write_bytes

WINDOWS = ("Game.exe", "", "Game_Data")
MACOS = ("Game.app/Contents/MacOS/Game", "Game.app/Contents/Frameworks", "Game.app/Contents/Resources/Data")
DATA = (
    "Managed/Assembly-CSharp.dll",
    "level0",
    "sharedassets0.assets",
    "data.unity3d",
    "StreamingAssets/map",
)


@pytest.mark.parametrize(("program", "libraries", "data"), [WINDOWS, MACOS])
def test_code_and_scenes_count_but_not_copies_or_what_the_game_writes(program, libraries, data):
    files = [Path("a", libraries, "GameAssembly.dll"), *(Path("a", data, name) for name in DATA)]
    for path in (Path("a", program), *files):
        write_bytes(path, b"old")
    seen = [fingerprint(Path("a", program))]
    shutil.copytree("a", "b", copy_function=shutil.copyfile)
    for path in (Path("b", data, "ML-Agents/Timers/Scene_timers.json"), Path("b/results/first/run.json")):
        write_bytes(path, b"{}")
    assert fingerprint(Path("b", program)) == seen[0]
    for path in files:
        write_bytes(path, b"newer")
        seen.append(fingerprint(Path("a", program)))
    assert len(set(seen)) == len(seen)
