import json
from pathlib import Path

import pytest

from mlrl.core.errors import InputError
from mlrl.runs.folder import RunFolder
from mlrl.utils.files import write_json


def test_a_rewrite_keeps_unknown_keys_and_adds_no_defaults():
    folder = RunFolder(Path("run"))
    summary = {"status": "finished", "error": None, "note": [1], "behaviors": {"A": {"steps": 5, "elo": 9}}}
    info = {"format": 1, "kind": "sweep", "search_format": 1}
    write_json(folder.summary_path, summary)
    write_json(folder.info_path, info)

    folder.write_summary(folder.summary().replace(mlflow_run_id="abc"))
    folder.write_info(folder.info(), combinations=["seed=1"])

    assert json.loads(folder.summary_path.read_bytes()) == summary | {"mlflow_run_id": "abc"}
    assert json.loads(folder.info_path.read_bytes()) == info | {"combinations": ["seed=1"]}


def test_a_value_of_the_wrong_type_is_named():
    folder = RunFolder(Path("run"))
    write_json(folder.summary_path, {"status": "finished", "behaviors": {"A": {"score": "high"}}})
    with pytest.raises(InputError, match=r"summary\.json is damaged: behaviors\.A\.score"):
        folder.summary()
