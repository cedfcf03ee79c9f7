"""benchmarks/install.py runs these commands in real installations."""

import sys

import pytest

from mlrl.cli.main import main
from mlrl.utils.shell import command_line, extra_hint


@pytest.fixture(autouse=True)
def _installed(tmp_path, monkeypatch):
    """Writes the metadata that an installer leaves, beside a pip."""
    info = tmp_path / "mlrl-0.1.0.dist-info"
    info.mkdir()
    (tmp_path / "pip.py").touch()
    (info / "METADATA").write_text(
        "Metadata-Version: 2.1\nName: mlrl\nVersion: 0.1.0\n"
        "Requires-Dist: numpy>=2\n"
        "Requires-Dist: distributed>=2024.8; extra == 'dask'\n"
        'Requires-Dist: pettingzoo>=1.28 ; extra == "pettingzoo"\n'
        "Requires-Dist: pygame-ce; extra == 'pettingzoo'\n"
        "Requires-Dist: mlrl[dask,pettingzoo]; extra == 'test'\n"
    )
    monkeypatch.syspath_prepend(tmp_path)


def test_the_command_lists_the_packages_of_the_extra():
    command = command_line(sys.executable, "-m", "pip", "install", "pettingzoo >=1.28", "pygame-ce")
    assert extra_hint("pettingzoo") == f"Run: {command}"


def test_uv_is_used_in_an_environment_without_pip(monkeypatch):
    monkeypatch.setitem(sys.modules, "pip", None)
    command = command_line("uv", "pip", "install", "--python", sys.executable, "distributed >=2024.8")
    assert extra_hint("dask") == f"Run: {command}"


def test_a_cluster_without_dask_prints_the_whole_command(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert main(["-m", "env=basic", "seed=1,2", "run.scheduler=tcp://127.0.0.1:8786"]) == 2
    assert extra_hint("dask") in capsys.readouterr().err
