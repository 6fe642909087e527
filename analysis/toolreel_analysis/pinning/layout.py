"""JSON laid out for people and for `git diff`: whatever fits on a line stays on one."""

import msgspec

from toolreel.values.codec import Json, dumps

_WIDTH = 120
_ENVELOPES = ("attributes", "response", "events")
"""A span's fields that only replay reads. Each takes one line, however long."""


def lay_out(value: Json, indent: str = "", key: str = "") -> str:
    if not value or not isinstance(value, dict | list):
        return dumps(value)
    line = msgspec.json.format(dumps(value), indent=0)
    if key in _ENVELOPES or len(indent + key + line) + 4 < _WIDTH:
        return line
    inner = indent + "  "
    if isinstance(value, list):
        lines, brackets = [lay_out(item, inner) for item in value], "[]"
    else:
        lines, brackets = [f"{dumps(name)}: {lay_out(item, inner, name)}" for name, item in value.items()], "{}"
    return f"{brackets[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{brackets[1]}"
