"""JSON paths: written for reports, and read from what a user chose to ignore."""

import functools
import re

from toolreel.errors import ToolreelError
from toolreel.values.codec import dumps

Path = tuple[str | int, ...]

_NAME = r"[\w$-]+"
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_ANY_STEP = rf"(?:\.{_NAME}|\[\d+\]|\[{_QUOTED}\])"
_STEP = re.compile(rf"(\.\.?)({_NAME}|\*)|\[(\d+|\*)\]|\[[\"']([^\"']*)[\"']\]")


def spell(path: Path) -> str:
    return "$" + "".join(map(_step, path))


@functools.lru_cache(maxsize=256)
def path_pattern(text: str) -> re.Pattern[str]:
    """Matches the spelled paths at or under `text`, in which `*` is any one step and `..` any number of them."""
    rest = text.strip().removeprefix("$")
    if rest[:1] not in ("", ".", "["):
        rest = f".{rest}"
    steps = list(_STEP.finditer(rest))
    if not text.strip() or sum(len(step[0]) for step in steps) != len(rest):
        raise ToolreelError(f"{text!r} is not a path. Write it like system, tools[*].description or ..cache_control")
    pieces = []
    for dots, name, index, quoted in (step.groups() for step in steps):
        key = int(index) if index and index != "*" else name or quoted or ""
        pieces += [f"{_ANY_STEP}*"] * (dots == "..") + [_ANY_STEP if "*" in (name, index) else re.escape(_step(key))]
    return re.compile(rf"\${''.join(pieces)}(?=$|[.\[])")


def _step(key: str | int) -> str:
    return f".{key}" if isinstance(key, str) and re.fullmatch(_NAME, key) else f"[{dumps(key)}]"
