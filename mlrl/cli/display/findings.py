"""Shows findings, the most severe first."""

import shutil
import textwrap
from collections import Counter
from collections.abc import Sequence

from mlrl.runs.records import Finding

_SEVERITIES = ("error", "warning", "note")
_MAX_WIDTH = 110


def by_severity(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: _SEVERITIES.index(finding.severity))


def print_findings(findings: Sequence[Finding]) -> None:
    """A paragraph for each finding, and a closing count."""
    width = min(shutil.get_terminal_size().columns, _MAX_WIDTH)
    for finding in by_severity(findings):
        print(f"{finding.severity}: {finding.id}" + (f" ({finding.behavior})" if finding.behavior else ""))
        lines = textwrap.wrap(finding.message, width - 2, break_long_words=False, break_on_hyphens=False)
        print(*(f"  {line}" for line in lines), sep="\n", end="\n\n")
    counts = Counter(finding.severity for finding in by_severity(findings))
    listed = ", ".join(f"{count} {severity}{'s' * (count > 1)}" for severity, count in counts.items())
    print(f"Found {listed}." if findings else "No problems found.")
