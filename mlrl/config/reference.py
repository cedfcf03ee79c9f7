"""The manual's page of keys: `python -m mlrl.config.reference docs/reference.md` writes it."""

import sys
from pathlib import Path

from mlrl.config.keys import Key, sections
from mlrl.core.files import write_text

_PAGE = """# Configuration reference

Every key, with its default before a group's file or [tuned settings](configuration.md#layers) apply:
`mlrl ... --cfg job` shows the values of one command. The `sweep` keys are in [Sweeps](sweeps.md#keys).

`python -m mlrl.config.reference docs/reference.md` writes this page from the settings classes.
"""


def page() -> str:
    parts = [_PAGE]
    for section in sections():
        parts.append(f"## {section.title}\n")
        if section.extends:
            parts.append(f"The keys of `{section.extends.partition(',')[0]}`, and:\n")
        if section.keys:
            heading = f"`{section.prefix}`" if section.prefix else "Key"
            parts.append(
                "\n".join([f"| {heading} | Default | Meaning |\n|---|---|---|", *map(_row, section.keys), ""])
            )
    return "\n".join(parts)


def _row(key: Key) -> str:
    choices = "" if "false" in key.choices else ", ".join(f"`{choice}`" for choice in key.choices)
    meaning = f"{key.meaning} Takes {choices}." if choices else key.meaning
    escaped = meaning.strip().replace("|", r"\|").replace("<", "&lt;")
    return f"| `{key.name}` | `{key.default}` | {escaped} |"


if __name__ == "__main__":
    write_text(Path(sys.argv[1]), page())
