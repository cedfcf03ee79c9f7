import shutil
import subprocess
import sys

import pytest

from mlrl.cli.main import main


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("mlrl swe", ["sweep", "sweep.behavior="]),
        ("mlrl seed=1 trainer.lamb", ["trainer.lambd="]),
        ("mlrl env=3d", ["3dball", "3dball_hard"]),
        ("mlrl sweep sweep.pruner=h", ["halving", "hyperband"]),
        ("mlrl reward_signal.rnd.str", ["reward_signal.rnd.strength="]),
    ],
)
def test_bash_completes_commands_keys_and_choices(line, offered, capsys):
    assert main(["completion", "bash"]) == 0
    typing = f"COMP_LINE='{line}' COMP_POINT={len(line)} COMP_CWORD={line.count(' ')} COMP_WORDBREAKS=' ='"
    script = f'{capsys.readouterr().out}\n{typing}\n_mlrl\necho "${{COMPREPLY[@]}}"'
    reply = subprocess.run(["bash"], input=script, capture_output=True, text=True, check=True)
    assert sorted(reply.stdout.split())[: len(offered)] == offered
