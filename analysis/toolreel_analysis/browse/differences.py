"""What changed between two texts."""

import difflib
from itertools import islice


def line_differences(before: str, after: str) -> list[str]:
    """The changed lines, each after `+ ` or `- `, with two lines of context."""
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=2, lineterm="")
    return ["  …" if line[0] == "@" else f"{line[0]} {line[1:]}" for line in islice(lines, 3, None)]
