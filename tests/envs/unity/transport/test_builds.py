"""Builds left incomplete by an interrupted copy or download."""

import shutil
import sys
from pathlib import Path

import pytest

from mlrl.cli.main import main
from mlrl.core.errors import InputError
from mlrl.envs.unity.transport.builds import require_complete
from tests.support.binaries import ARCHIVE, OLD_SCENE, SCENE, SIZE, elf, mach_o, pe, universal
from tests.support.players import launcher

LAYOUTS = {
    "linux": {
        "Game.x86_64": elf("UnityPlayer.so"),
        "UnityPlayer.so": elf(),
        "Game_Data/globalgamemanagers": SCENE,
        "Game_Data/Plugins/libgrpc_csharp_ext.x64.so": elf(),
        "Game_Data/level0": OLD_SCENE,
    },
    "windows": {
        "My Game.exe": pe("UnityPlayer.dll"),
        "UnityPlayer.dll": pe(),
        "My Game_Data/data.unity3d": ARCHIVE,
        "My Game_Data/Managed/Assembly-CSharp.dll": pe(),
        "GameAssembly.dll": pe(),
    },
    "macos": {
        "Game.app/Contents/MacOS/Game": universal("@executable_path/../Frameworks/UnityPlayer.dylib"),
        "Game.app/Contents/Frameworks/UnityPlayer.dylib": mach_o(),
        "Game.app/Contents/Resources/Data/globalgamemanagers": SCENE,
        "Game.app/Contents/Resources/Data/sharedassets0.assets": SCENE,
    },
}
"""The program, the engine and the main data file come first."""


def lay_out(system):
    for name, content in LAYOUTS[system].items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)
        Path(name).chmod(0o755)
    return list(map(Path, LAYOUTS[system]))


@pytest.mark.parametrize("system", LAYOUTS)
@pytest.mark.parametrize(
    ("kept", "cause"), [(SIZE - 1, "after 1,999 of at least 2,000"), (9, ""), (0, "empty")]
)
def test_any_file_that_is_cut_off_is_named(system, kept, cause):
    for index in range(len(LAYOUTS[system])):
        files = lay_out(system)
        require_complete(files[0], "env.path")
        files[index].write_bytes(files[index].read_bytes()[:kept])
        with pytest.raises(InputError, match=f"the build is incomplete: .*{files[index].name}' is .*{cause}"):
            require_complete(files[0], "env.path")


@pytest.mark.parametrize("system", LAYOUTS)
def test_a_missing_part_is_named(system):
    program, engine, data, *_ = lay_out(system)
    for remove, cause in [
        (data.unlink, f"{data.parent.name}' holds neither"),
        (lambda: shutil.rmtree(data.parent), f"{data.parent.name}' is missing"),
        (engine.unlink, f"{engine.name}' is missing"),
    ]:
        remove()
        with pytest.raises(InputError, match=cause):
            require_complete(program, "env.path")


def test_a_real_program_passes_until_it_is_cut():
    require_complete(Path(sys.executable), "env.path")
    Path("cut").write_bytes(Path(sys.executable).read_bytes()[:5000])
    with pytest.raises(InputError, match="is cut off"):
        require_complete(Path("cut"), "env.path")


def test_training_on_a_cut_off_build_is_bad_input(capsys):
    program, engine, *_ = lay_out({"win32": "windows", "darwin": "macos"}.get(sys.platform, "linux"))
    engine.write_bytes(engine.read_bytes()[:1500])
    assert main(["env=unity", f"env.path={program}", "tracking=none"]) == 2
    assert f"{engine.name}' is cut off after 1,500" in capsys.readouterr().err
    assert not Path("outputs").exists()


def test_a_player_behind_a_script_that_misses_its_data_is_bad_input(tmp_path, capsys):
    complaint = "print(\"There should be 'Game_Data' folder next to the executable\"); raise SystemExit(1)"
    game = launcher(tmp_path, [sys.executable, "-c", complaint])
    assert main(["env=unity", f"env.path={game}", "tracking=none"]) == 2
    assert "is incomplete" in capsys.readouterr().err
