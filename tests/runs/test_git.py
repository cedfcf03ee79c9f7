import os
import subprocess
import sys
from pathlib import Path

import pytest

from mlrl.runs.git import code_version, uncommitted_diff
from tests.support.git import commit, git

ROOT = Path("outputs")


def test_there_is_no_version_without_a_repository_a_commit_or_git(monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(Path.cwd().parent))
    assert code_version(ROOT) is None
    git("init")
    assert code_version(ROOT) is None
    commit({"game.py": "a = 1\n"})
    monkeypatch.setenv("PATH", "")
    assert code_version(ROOT) is None
    assert uncommitted_diff() is None


def test_the_hash_follows_the_changes_and_ignores_results():
    head = commit({"game.py": "a = 1\n", "ü b.txt": "", "outputs/mlflow.db": "1"})
    for name in ("outputs/mlflow.db", "notes.txt"):
        Path(name).write_text("2")
    os.utime("game.py", (1, 1))
    clean = code_version(ROOT)
    assert (clean.commit, clean.changed, clean.diff_hash) == (head, [], None)

    hashes = []
    for text in ("a = 2\n", "a = 3\n", "a = 2\n"):
        Path("game.py").write_text(text)
        hashes.append(code_version(ROOT).diff_hash)
    assert hashes[0] == hashes[2] != hashes[1]
    Path("ü b.txt").unlink()
    Path("wrapper.py").touch()
    assert code_version(ROOT).changed == ["game.py", "wrapper.py", "ü b.txt"]
    assert b"-a = 1\n+a = 2\n" in uncommitted_diff()


def test_a_subfolder_sees_the_whole_repository(monkeypatch):
    commit({"Assets/Agent.cs": "1", "training/config.yaml": ""})
    Path("Assets/Agent.cs").write_text("2")
    monkeypatch.chdir("training")
    assert code_version(ROOT).changed == ["Assets/Agent.cs"]
    assert b"Assets/Agent.cs" in uncommitted_diff()


@pytest.mark.skipif(sys.platform == "win32", reason="the marker is a shell script")
@pytest.mark.parametrize("driver", ["own", "a=b"])
def test_no_program_that_the_repository_names_is_run(driver):
    commit({"game.py": "a = 1\n", ".gitattributes": f"*.py filter={driver} diff=own\n"})
    script = Path(".git/hooks/post-index-change").absolute()
    script.parent.mkdir(exist_ok=True)
    script.write_text(f"#!/bin/sh\ntouch '{Path('.git/ran').absolute()}'\ncat\n")
    script.chmod(0o755)
    for key in ("core.fsmonitor", "diff.external", "diff.own.textconv", f"filter.{driver}.clean"):
        git("config", key, str(script))
    git("config", f"filter.{driver}.required", "true")
    Path("game.py").write_text("a = 2\n")
    assert code_version(ROOT).changed == (["game.py"] if driver == "own" else None)
    uncommitted_diff()
    assert not Path(".git/ran").exists()
    subprocess.run(["git", "diff"], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    assert Path(".git/ran").exists(), "plain git does run it"
