"""Recognises a reply when it comes back as history, and whether it came back whole."""

from collections.abc import Iterable
from typing import NamedTuple

from toolreel.values.codec import Json, JsonObject, encode
from toolreel.wire.dialect import Dialect


class Expected(NamedTuple):
    """A reply with tool calls, which the next request should hold right after `anchor`."""

    position: int
    anchor: list[Json]
    essence: list[Json]


def reply_span(dialect: Dialect, messages: list[JsonObject]) -> tuple[int, int]:
    """Where the last assistant turn starts and ends. One that ends the request is a prefill and does not count."""
    end = len(messages)
    while end and dialect.role(messages[end - 1]) == "assistant":
        end -= 1
    while end and dialect.role(messages[end - 1]) != "assistant":
        end -= 1
    start = end
    while start and dialect.role(messages[start - 1]) == "assistant":
        start -= 1
    return start, end


def reply_key(dialect: Dialect, before: list[JsonObject], reply: list[JsonObject]) -> int:
    """Equal for a reply and its echo, even where the application dropped its thinking or, beside calls, its text."""
    said: list[Json] = [use.id for message in reply for use in dialect.tool_uses(message)]
    if not said and reply:
        said = dialect.essence(reply[-1])[-1:]
    return hash(encode([dialect.essence(before[-1]) if before else None, said]))


def expect(dialect: Dialect, request: list[JsonObject], reply: list[JsonObject]) -> Expected:
    return Expected(len(request), dialect.essence(request[-1]), _essence(dialect, reply))


def judge(
    dialect: Dialect, messages: list[JsonObject], turn: tuple[int, int], replies: Iterable[Expected]
) -> str | None:
    """The `echo` of a request whose last assistant turn is `turn`, or None if it goes on from no reply with calls."""
    start, end = turn
    verdicts = set()
    for position, anchor, essence in replies:
        if start <= position < len(messages) and dialect.essence(messages[position - 1]) == anchor:
            echoed = _essence(dialect, messages[position:end])[: len(essence)]
            verdicts.add("missing" if position >= end else "intact" if echoed == essence else "altered")
    verdict = next((it for it in ("intact", "altered", "missing") if it in verdicts), None)
    if verdict in (None, "intact"):
        asked = {use.id for message in messages[start:end] for use in dialect.tool_uses(message)}
        unknown = {result.id for message in messages[end:] for result in dialect.tool_results(message)} - asked
        if unknown:  # a tool that reported `running` may answer turns later
            unknown -= {use.id for message in messages[:start] for use in dialect.tool_uses(message)}
        if unknown:
            return "unmatched"
    return verdict


def _essence(dialect: Dialect, messages: list[JsonObject]) -> list[Json]:
    """The parts that say something: a framework may add or drop an empty message."""
    return [part for message in messages for part in dialect.essence(message) if any(part)]
