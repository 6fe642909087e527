"""What changed between two texts."""

import difflib
from itertools import islice


def line_differences(before: str, after: str) -> list[str]:
    """The changed lines, each after `+ ` or `- `, with two lines of context."""
    lines = difflib.unified_diff(before.split("\n"), after.split("\n"), n=2, lineterm="")
    return ["  …" if line[0] == "@" else f"{line[0]} {line[1:]}" for line in islice(lines, 3, None)]


def excerpts(before: str, after: str, *, context: int = 60) -> tuple[str, str]:
    """Two texts without most of what they share at either end."""
    head = _shared_length(before, after)
    tail = _shared_length(before[head:][::-1], after[head:][::-1])
    start = max(head - context, 0)

    def cut(text: str) -> str:
        end = min(len(text) - tail + context, start + 20 * context)
        return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))

    return cut(before), cut(after)


def _shared_length(one: str, other: str) -> int:
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
