"""A long tool result lives in its tool span; the message that carried it holds `{"$result": digest}` in its place."""

from collections.abc import Callable, Container, Iterator

from toolreel.values.codec import JsonObject, digest, loads
from toolreel.values.plain import render
from toolreel.wire.dialect import Dialect, ToolResult

MARK = "$result"
_SHORT = 200


def refer_to_spans(dialect: Dialect, message: JsonObject, stored: Container[str]) -> bool:
    """Replace, in place, each long result that a span holds. Returns whether there was one."""
    changed = False
    for result in dialect.tool_results(message):
        text, is_json = render(result.holder.get(result.field))
        if len(text) > _SHORT and (address := digest(text.encode())) in stored:
            result.holder[result.field] = {MARK: address, "json": True} if is_json else {MARK: address}
            changed = True
    return changed


def references(dialect: Dialect, message: JsonObject) -> Iterator[tuple[ToolResult, str]]:
    """Each result that is a reference, with the digest that it names."""
    for result in dialect.tool_results(message):
        content = result.holder.get(result.field)
        if isinstance(content, dict) and MARK in content:
            yield result, content[MARK]


def restore(dialect: Dialect, message: JsonObject, text_of: Callable[[str], str]) -> None:
    """Undo `refer_to_spans`, in place."""
    for result, address in references(dialect, message):
        text = text_of(address)
        result.holder[result.field] = loads(text) if result.holder[result.field].get("json") else text
