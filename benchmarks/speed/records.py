"""Keeps each measurement in its folder, so that a benchmark goes on where it stopped."""

import json
import shutil
from collections.abc import Callable, Mapping
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import mlrl
from mlrl.utils.files import shipped, write_json

Result = Mapping[str, Any]


@cache
def _source() -> str:
    files = [*sorted(Path(mlrl.__file__).parent.rglob("*.py")), *sorted(shipped("conf").rglob("*.yaml"))]
    return sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def kept(
    work: object, paired: bool, folder: Path, measure: Callable[[], Result], describe: Callable[[Result], str]
) -> Result:
    """A result is kept until the work changes, and a `paired` one only until mlrl's code does."""
    record, terms = folder / "result.json", [repr(work), _source() if paired else None]
    if not record.exists() or json.loads(record.read_text())["terms"] != terms:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        write_json(record, result := {**measure(), "terms": terms})
        print(f"  {folder.name}: {describe(result)}", flush=True)
    return json.loads(record.read_text())
