"""Writes the manual's key reference: `python -m mlrl.config.reference docs/reference.md`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name

from mlrl.config.keys import Key, Section, keys_of, sections
from mlrl.utils.files import write_text

_PAGE = """# Configuration keys

Set any of these keys on the command line as `KEY=VALUE`. The tables show each default before presets and
[tuned settings](configuration.md#override-order) apply. To print the values that a command would use, run:

```bash
mlrl trainer=sac env=3dball --cfg job
```

`--cfg job` may also print shared keys that the chosen trainer ignores. This page leaves those out.

<!-- Generated from the settings classes by `python -m mlrl.config.reference docs/reference.md`. -->
"""

_SWEEP_SETTINGS = "mlrl.search.sweep.settings:SweepSettings"
"""Resolved by name, because `search` imports this package."""

_ONLY_FOR = {
    "embedding_size": {"sequence"},
    "shared_critic": {"ppo"},
    "time_horizon": {"poca", "ppo"},
}
"""Keys that some trainers inherit and ignore, each with the trainers that use it.

They remain valid, because stored configs hold them. A test compares this with what each trainer reads.
"""


def is_used(trainer: str, key: str) -> bool:
    return trainer in _ONLY_FOR.get(key, {trainer})


def page() -> str:
    found = [*sections(), Section("sweep", "sweep.", keys_of(resolve_name(_SWEEP_SETTINGS)))]
    listed = {each.title: each for each in sorted(found, key=lambda section: "=" in section.title)}
    return "\n".join([_PAGE, *(part for each in listed.values() for part in _section(each, listed))])


def _section(section: Section, listed: dict[str, Section]) -> Iterator[str]:
    yield f"## {section.title}\n"
    keys = _used(section, section.keys)
    if section.extends:
        base = listed[section.extends]
        inherited = _used(base, base.keys)
        ignored = ", ".join(f"`{key.name}`" for key in inherited if key not in _used(section, inherited))
        yield (
            f"It has the keys of `{base.title.partition(',')[0]}`{ignored and f', except {ignored}'}."
            f"{' These are new or different:' if keys else ''}\n"
        )
    if keys:
        prefix = section.prefix
        if "<" in prefix:  # It has placeholders, and is too long for every row.
            yield f"These keys are under `{prefix.rstrip('.')}`.\n"
            prefix = ""
        yield "\n".join(
            ["| Key | Default | Meaning |\n|---|---|---|", *(_row(prefix, key) for key in keys), ""]
        )


def _used(section: Section, keys: list[Key]) -> list[Key]:
    group, _, kinds = section.title.partition("=")
    if group != "trainer":
        return keys
    return [key for key in keys if any(is_used(trainer, key.name) for trainer in kinds.split(", "))]


def _row(prefix: str, key: Key) -> str:
    choices = "" if "false" in key.choices else ", ".join(f"`{choice}`" for choice in key.choices)
    description = f"{key.description} Choices: {choices}." if choices else key.description
    escaped = description.strip().replace("|", r"\|").replace("<", "&lt;")
    return f"| `{prefix}{key.name}` | `{key.default}` | {escaped} |"


if __name__ == "__main__":
    write_text(Path(sys.argv[1]), page())
