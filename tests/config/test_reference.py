import subprocess
import sys
from pathlib import Path

from mlrl.config.keys import keys_of
from mlrl.networks.body import NetworkSettings


def test_a_key_has_its_default_meaning_and_choices():
    keys = {key.name: key for key in keys_of(NetworkSettings)}
    assert keys["memory.memory_size"].default == "128"
    assert keys["hidden_units"].meaning == "The width of each fully connected layer."
    assert keys["goal_conditioning_type"].choices == ("hyper", "none")


def test_the_reference_page_is_up_to_date():
    """In a process of its own, which has none of the kinds that other tests register."""
    subprocess.run([sys.executable, "-m", "mlrl.config.reference", "page.md"], check=True)
    committed = Path(__file__).parents[2] / "docs" / "reference.md"
    assert Path("page.md").read_text("utf-8") == committed.read_text("utf-8"), (
        "run `python -m mlrl.config.reference docs/reference.md`"
    )
