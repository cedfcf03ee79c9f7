"""Generate text or numbers from a sequence model."""

import re
from collections.abc import Sequence

from mlrl.core.errors import InputError
from mlrl.utils.arguments import Parser, count, count_or_zero, non_negative, print_json


def main(arguments: Sequence[str]) -> int:
    parser = Parser(
        prog="mlrl sample", description=__doc__, epilog="example: mlrl sample poems --prompt 'The ' -n 500"
    )
    add = parser.add_argument
    add("run", metavar="RUN", help="a run's folder or id, or one of its checkpoints")
    add("-n", "--count", type=count, default=200, metavar="N", help="items to generate (default: 200)")
    add("--prompt", help="text, or items between commas or spaces (default: go on from the end of the data)")
    add(
        "--temperature",
        type=non_negative,
        default=1.0,
        metavar="T",
        help="0 takes the most probable token (default: 1)",
    )
    add("--seed", type=count_or_zero, default=0, metavar="N", help="for the draws (default: 0)")
    add("--policy", choices=["best", "last"], help="default: the one that the run exports")
    add("--json", action="store_true", help="print only JSON")
    options = parser.parse_args(arguments)
    if options.run.lower().endswith(".onnx"):
        raise InputError(f"{options.run} is an exported model. Name its run's folder or id, or a checkpoint.")

    from mlrl.core.seeding import generator
    from mlrl.sequences.network import SequencePolicy
    from mlrl.training.checkpoints.saved_run import SavedRun

    saved = SavedRun.open(options.run)
    policy = saved.policy(saved.behaviors[0], options.policy)
    if not isinstance(policy, SequencePolicy):
        raise InputError(
            f"{saved.location} was trained with {saved.settings.trainer.name}, and plays a game. "
            "Score it with `mlrl eval`. Only the runs of sequence and sequence_simple generate."
        )
    kind, prompt = policy.coding.kind, options.prompt or ""
    if kind != "characters":
        spellings = {str(token): token for token in policy.coding.tokens} if kind == "tokens" else {}  # type: ignore[union-attr]
        words = prompt.split() if kind == "tokens" else re.findall(r"[^,\s]+", prompt)
        prompt = [spellings.get(word, word) for word in words]
    try:
        items = policy.generate(prompt, options.count, options.temperature, generator(options.seed, "sample"))
    except InputError as error:
        raise InputError(str(error), key="--prompt") from None

    if options.json:
        print_json({"items": items})
    elif kind == "characters":
        print(prompt + "".join(items))
    elif kind == "tokens":
        print(*prompt, *items)
    else:
        print(*(f"{item:.10g}" for item in items), sep="\n")
    return 0
