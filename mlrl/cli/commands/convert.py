"""Write an ML-Agents config of any release as a Hydra config that trains the same run."""

import sys
from pathlib import Path

from mlrl.core.errors import InputError
from mlrl.mlagents.learn.configure import configure
from mlrl.mlagents.learn.flags import parse_for_convert
from mlrl.mlagents.learn.messages import mlagents_names
from mlrl.utils.files import write_text
from mlrl.utils.shell import command_line

_EXAMPLES = """\
The flags of `mlrl learn` are taken too, and become part of the config:
  mlrl convert config/3DBall.yaml --env Builds/Ball --out conf/ball.yaml
  mlrl --config-dir conf --config-name ball
"""


def main(arguments: list[str]) -> int:
    flags = parse_for_convert(arguments, __doc__, _EXAMPLES)
    out: Path | None = flags.out
    if out and out.suffix != ".yaml":
        raise InputError(f"--out {out}: Hydra reads only files whose name ends in .yaml.")
    if out and out.exists():
        raise InputError(f"--out {out}: that file exists. Delete it, or choose another name.")
    config = configure(flags)
    if config.data["checkpoint_settings"]["inference"]:
        problem = "a Hydra config always trains. Leave it out, and play with `mlrl eval`."
        config.locate(error := InputError(problem, key="checkpoint_settings.inference"))
        raise error

    from mlrl.core.settings import as_data
    from mlrl.mlagents.learn.launch import apply_overrides, with_local_paths, with_recipe
    from mlrl.mlagents.translation import to_mlrl
    from mlrl.runs.folder import config_yaml

    data = with_local_paths(to_mlrl(config))
    with mlagents_names(config):
        checked = with_recipe(apply_overrides(config, data, flags.set)).settings
    if flags.set or config.auto:
        data = as_data(checked)
    if not out:
        print(config_yaml(data), end="")
        return 0
    write_text(out, config_yaml(data))
    command = command_line("mlrl", "--config-dir", str(out.parent), "--config-name", out.stem)
    print(f"Wrote {out}. Train with: {command}", file=sys.stderr)
    return 0
