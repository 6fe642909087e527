"""Cuts a long result into pages, each within the cap and, if the result was JSON, each valid JSON."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from toolreel.values.codec import Json, loads
from toolreel.values.plain import render

CURSOR_TOOL = "read_more"

_NOTICE_CHARS = 240
"""Room for the cursor and the hint."""


def paginate(text: str, max_chars: int, cursor_for: Callable[[int], str | None]) -> list[str]:
    """`cursor_for` gives the cursor of a page, counted from 1, or None if the rest is not kept."""
    room, value = max_chars - _NOTICE_CHARS, None
    with suppress(ValueError, RecursionError):
        value = loads(text) if text.lstrip().startswith(("{", "[")) else None
    if value is None:
        chunks = [text[start : start + room] for start in range(0, len(text), room)]
        return [f"{chunk}\n\n{_json(_notice(at, len(chunks), cursor_for))}" for at, chunk in enumerate(chunks, 1)]
    parts = _by_items(value, room) or [{"json_fragment": chunk} for chunk in _fragments(text, room)]
    return [_json(part | _notice(at, len(parts), cursor_for)) for at, part in enumerate(parts, 1)]


def _notice(page: int, pages: int, cursor_for: Callable[[int], str | None]) -> dict[str, Json]:
    notice: dict[str, Json] = {"page": page, "pages": pages}
    if page < pages and (cursor := cursor_for(page + 1)):
        return notice | {"cursor": cursor, "hint": f"Cut short. Call {CURSOR_TOOL} with this cursor for the next page."}
    return notice | {"hint": "Cut short, and the rest is not available. Ask for less."} if page < pages else notice


def _by_items(value: Json, room: int) -> list[dict[str, Json]] | None:
    """Whole items of the longest list, inside the rest of the result. None if some item does not fit."""
    if isinstance(value, list):
        items, wrap = value, lambda some: some
    elif lists := [name for name, inner in value.items() if isinstance(inner, list)]:
        longest = max(lists, key=lambda name: len(_json(value[name])))
        items, wrap = value[longest], lambda some: value | {longest: some}
    else:
        return None
    room -= len(_json(wrap([])))
    pages: list[list[Json]] = []
    used = room
    for item in items:
        if (size := len(_json(item)) + 2) > room:
            return None
        if used + size > room:
            pages.append([])
            used = 0
        pages[-1].append(item)
        used += size
    return [{"result": wrap(page)} for page in pages]


def _fragments(text: str, room: int) -> Iterator[str]:
    """Pieces that fit once they are escaped as JSON strings."""
    start = 0
    while start < len(text):
        size = room
        while (escaped := len(_json([text[start : start + size]]))) > room:
            size = min(size * room // escaped, size - 1)
        yield text[start : start + size]
        start += size


def _json(value: Json) -> str:
    text, is_json = render(value)
    return text if is_json else render([value])[0][1:-1]
