"""Prints what `--cfg` and `--info` ask for."""

from collections.abc import Sequence
from typing import Any

from mlrl.config.compose import Request, compose, compose_with_sources
from mlrl.config.groups import Groups
from mlrl.config.registries import REGISTRIES
from mlrl.core.errors import InputError, suggest
from mlrl.core.settings import as_data
from mlrl.runs.folder import config_yaml
from mlrl.utils.redaction import redact


def print_config(request: Request, package: str | None, *, multirun: bool) -> None:
    """A multirun is printed as one YAML document for each of its runs."""
    if not multirun:
        print(_package_yaml(as_data(compose(request)), package), end="")
        return
    for number, (overrides, each) in enumerate(_runs(request)):
        heading = " ".join(redact(" ".join(overrides)).split())
        text = _package_yaml(as_data(compose(each, quiet=True)), package)
        print(f"{'---' if number else ''}\n# Run {number}: {heading}\n{text}".lstrip("\n"), end="")


def print_info(request: Request, topic: str, package: str | None, *, multirun: bool) -> None:
    """Hydra's topics, with `defaults-tree` the same as `defaults`. A multirun shows its first run."""
    if multirun:
        request = _runs(request)[0][1]
    settings, sources = compose_with_sources(request)
    if topic in ("all", "searchpath"):
        _print_list("Search path, first to last", Groups(request.folders).folders)
    if topic in ("all", "defaults", "defaults-tree"):
        config = as_data(settings)
        chosen = [f"{group}={config[group]['name']}" for group in ("env", "trainer", "network", "tracking")]
        _print_list("Defaults list", [*chosen, f"reward_signal=[{','.join(config['reward_signal'])}]"])
        _print_list("Your files that were read", sources.files)
        _print_list("Tuned settings", sources.tuned)
        _print_list("Overrides", [redact(word) for word in request.overrides])
    if topic in ("all", "plugins"):
        options = [f"{group}: {', '.join(each.names) or 'none'}" for group, each in REGISTRIES.items()]
        _print_list("Options of mlrl and of installed plugins", options)
    if topic in ("all", "config"):
        print(f"# Config\n{_package_yaml(as_data(settings), package)}", end="")


def _runs(request: Request) -> Sequence[tuple[Sequence[str], Request]]:
    from mlrl.search.multirun import combinations  # Slow to import.

    return combinations(request)


def _print_list(title: str, items: Sequence[object]) -> None:
    print(f"# {title}", *(f"  {item}" for item in items or ["none"]), sep="\n", end="\n\n")


def _package_yaml(config: dict[str, Any], package: str | None) -> str:
    if package in (None, "_global_"):
        return config_yaml(config)
    section: Any = config
    for part in str(package).split("."):
        keys = list(section) if isinstance(section, dict) else []
        if part not in keys:
            raise InputError(f"there is no key '{part}'. {suggest(part, keys)}", key="--package")
        section = section[part]
    if isinstance(section, dict):
        return f"# @package {package}\n{config_yaml(section)}"
    return config_yaml({part: section})
