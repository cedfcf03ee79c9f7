from pathlib import Path

import pytest

from mlrl.core.errors import InputError
from mlrl.runs import replacement
from mlrl.runs.folder import RunFolder
from mlrl.runs.lookup import find_run, find_runs, require_resumable
from mlrl.utils.files import write_text
from tests.support.mlflow import end_run, start_run


def names(*places, **options):
    return [folder.path.as_posix() for folder in find_runs(*places, **options)]


def test_folders_globs_and_ids_give_each_run_once():
    start_run("outputs/m", kind="multirun")
    for path in (
        "outputs/m/trial-10",
        "outputs/m/trial-2",
        "outputs/a[1]/b",
        "results/c",
        "results/c/.replaced",
    ):
        start_run(path)
    write_text(Path("outputs/other/run.json"), '{"tool": "other"}')
    group = ["outputs/m", "outputs/m/trial-2", "outputs/m/trial-10"]
    assert names() == names(".", "c") == ["outputs/a[1]/b", *group, "results/c"]
    assert names("outputs/*", children=False) == ["outputs/a[1]/b", "outputs/m"]
    assert names("**/trial-*") == group[1:]
    assert names("a[1]") == ["outputs/a[1]/b"]
    assert names("outputs/other") == []
    for place, message in (("outputs/x*", "nothing matches"), ("cc", "Did you mean 'c'")):
        with pytest.raises(InputError, match=message):
            find_runs(place)


def test_a_run_that_is_set_aside_is_hidden_until_its_replacement_is_killed():
    folder = end_run(start_run("outputs/a"))
    with folder.lock():
        replacement.set_aside(folder)
        start_run(folder.path)
        assert names() == ["outputs/a"]
        assert folder.summary() is None
    assert [each.status() for each in find_runs()] == ["finished"]


@pytest.mark.parametrize("look_up", [find_run, lambda name: require_resumable("outputs", name)])
def test_an_unknown_run_among_many_gets_a_short_error(look_up):
    for number in range(40):
        RunFolder(Path(f"outputs/ppo-3dball-20260101-{number:06}")).write_info()
    with pytest.raises(InputError, match="`mlrl runs` lists them all") as error:
        look_up("mine")
    assert len(str(error.value)) < 300
    with pytest.raises(InputError, match="Did you mean 'ppo-3dball-20260101-000039'"):
        look_up("ppo-3dbal-20260101-000039")
