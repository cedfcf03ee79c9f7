"""benchmarks/install.py runs these commands in real installations."""

import json
import sys

import pytest

from mlrl.cli.main import main
from mlrl.utils.extras import extra_hint
from mlrl.utils.shell import command_line

PIP = (sys.executable, "-m", "pip", "install")


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Writes the metadata that an installer leaves."""
    info = tmp_path / "mlrl-0.1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mlrl\nVersion: 0.1.0\n")
    monkeypatch.syspath_prepend(tmp_path)

    def write(installer="pip", **origin):
        (info / "INSTALLER").write_text(f"{installer}\n")
        (info / "direct_url.json").write_text(json.dumps(origin))

    return write


@pytest.mark.parametrize(
    ("name", "origin", "flags"),
    [
        ("my clone", {"dir_info": {"editable": True}}, ["-e"]),
        ("my clone", {"dir_info": {}}, []),
        ("mlrl-0.1.0-py3-none-any.whl", {"archive_info": {}}, []),
    ],
)
def test_a_path_is_named_while_it_exists(installed, tmp_path, name, origin, flags):
    path = tmp_path / name
    installed(url=path.as_uri(), **origin)
    assert extra_hint("dask") == f"In a clone of mlrl, run: {command_line(*PIP, '.[dask]')}"
    path.touch()
    assert extra_hint("dask") == f"Run: {command_line(*PIP, *flags, f'{path}[dask]')}"


def test_a_git_url_is_named_with_the_installed_commit(installed):
    installed(url="file:///srv/mlrl", vcs_info={"vcs": "git", "commit_id": "abc123"})
    requirement = "mlrl[dask] @ git+file://localhost/srv/mlrl@abc123"
    assert extra_hint("dask") == f"Run: {command_line(*PIP, requirement)}"


def test_uv_is_used_where_it_installed_mlrl(installed):
    installed("uv")
    assert extra_hint("dask").endswith(
        command_line("uv", "pip", "install", "--python", sys.executable, ".[dask]")
    )


def test_a_cluster_without_dask_prints_the_whole_command(installed, monkeypatch, capsys):
    installed(url="ssh://git@example.org/mlrl", vcs_info={"vcs": "git", "commit_id": "abc123"})
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert main(["-m", "env=basic", "seed=1,2", "run.scheduler=tcp://127.0.0.1:8786"]) == 2
    assert extra_hint("dask") in capsys.readouterr().err
