"""Server-sent events, and the folded form in which they are stored.

A secret may be split over several deltas, so the pieces of each text are joined before redaction, and the events keep
only the length of their piece.
"""

import re
from collections import Counter, defaultdict
from contextlib import suppress

from toolreel.values.codec import Json, JsonObject, decode_strict, encode, loads
from toolreel.wire.dialect import Dialect, Fragment

_DATA = re.compile(rb"\ndata: ?(.*)")
_LAST_DATA = re.compile(rb"\ndata: ?+(.+)\n(?=\n)")


def parse_events(data: bytes) -> list[Json]:
    """The data of each complete event: parsed JSON, or text such as `[DONE]`."""
    data = b"\n" + (data.replace(b"\r\n", b"\n") if b"\r" in data else data)
    payloads = _LAST_DATA.findall(data)
    if len(payloads) != data.count(b"\ndata:"):  # not every event is whole, with its data on its last line
        payloads = [b"\n".join(_DATA.findall(b"\n" + frame)) for frame in data.split(b"\n\n")[:-1]]
    with suppress(ValueError):  # as a rule, all are JSON but the last
        return [*map(decode_strict, payloads[:-1]), *map(_parsed, filter(None, payloads[-1:]))]
    return [*map(_parsed, filter(None, payloads))]


def _parsed(payload: bytes) -> Json:
    try:
        return loads(payload)
    except ValueError:
        return payload.decode(errors="replace")


def format_event(event: Json) -> bytes:
    if not isinstance(event, dict):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n".encode() if "type" in event else b""
    return b"%bdata: %b\n\n" % (name, encode(event))


def fold(dialect: Dialect, events: list[Json]) -> JsonObject:
    """Move the text out of the events, which are changed in place."""
    pieces: dict[str, list[str]] = defaultdict(list)
    for channel, holder, field in _fragments(dialect, events):
        if isinstance(piece := holder[field], str):
            pieces[channel].append(piece)
            holder[field] = len(piece)
    return {"events": events, "text": {channel: "".join(texts) for channel, texts in pieces.items()}}


def unfold(dialect: Dialect, folded: JsonObject) -> list[Json]:
    """Put the text back, in place. Where redaction changed its length, the last piece makes up the difference."""
    events: list[Json] = folded["events"]
    fragments = [fragment for fragment in _fragments(dialect, events) if fragment[0] in folded["text"]]
    remaining = Counter(channel for channel, _, _ in fragments)
    offsets: Counter[str] = Counter()
    for channel, holder, field in fragments:
        start = offsets[channel]
        offsets[channel] += holder[field]
        remaining[channel] -= 1
        holder[field] = folded["text"][channel][start : offsets[channel] if remaining[channel] else None]
    return events


def _fragments(dialect: Dialect, events: list[Json]) -> list[Fragment]:
    return [fragment for event in events if isinstance(event, dict) for fragment in dialect.fragments(event)]
