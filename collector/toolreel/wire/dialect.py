"""What toolreel needs to know about a model API. Messages stay in the provider's own shape."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from toolreel.spans.cost import Usage
from toolreel.values.codec import Json, JsonObject, loads
from toolreel.wire.message import Message, Part, Role, ToolResult, ToolUse, parts_of


class RequestParts(NamedTuple):
    """A request body, split into the parts that are stored apart."""

    params: JsonObject
    """Everything else, with the model's name under `model`."""
    system: Json
    tools: list[Json] | None
    """One definition for each tool."""
    messages: list[JsonObject]


class Response(NamedTuple):
    """A successful response body, split likewise."""

    envelope: JsonObject
    messages: list[JsonObject]
    stop_reason: str | None
    usage: Usage


class ToolDefinition(NamedTuple):
    name: str
    description: str | None
    schema: JsonObject | None
    strict: bool | None = None


class SqlHints(NamedTuple):
    """How the SQL views read this API's messages. They try every API's hints, since a stored row names none."""

    text: tuple[str, ...]
    """The JSON paths of a message's text, such as `$.parts[*].text`."""
    calls: tuple[str, ...] = ()
    """Pieces of compact JSON that only a message with tool calls holds."""
    results: tuple[str, ...] = ()
    """The same for tool results, if they can share a message with a user's words."""
    tool_name: tuple[str, ...] = ("$.name",)
    """The JSON paths of the name in a tool's definition."""
    thinking_flag: str | None = None
    """The field that is true in a listed piece of text that is thinking, and so not part of what was said."""


Fragment = tuple[str, JsonObject, str]
"""A channel, a holder and a field: the piece of streamed text at `holder[field]`. A channel's pieces join up."""


class Dialect(ABC):
    """One API's format. To add an API, subclass this in a file of its own and list it in `wire/__init__.py`."""

    name: str
    sql: SqlHints
    stream_end: re.Pattern[bytes]
    """Matches only in the last event of a stream."""
    server_holds_tools = False
    """Whether a request that continues a response also keeps that request's tools."""
    system_field, messages_field = "system", "messages"
    """What a request body calls its system prompt and its messages."""
    response_id_field, served_model_field = "id", "model"
    """What a response body calls its id and the model that answered."""

    @abstractmethod
    def split_request(self, body: JsonObject) -> RequestParts: ...

    @abstractmethod
    def join_request(self, request: RequestParts) -> JsonObject: ...

    @abstractmethod
    def split_response(self, body: JsonObject) -> Response: ...

    @abstractmethod
    def join_response(self, envelope: JsonObject, messages: list[JsonObject]) -> JsonObject: ...

    @abstractmethod
    def fragments(self, event: JsonObject) -> Iterator[Fragment]:
        """The fields of a stream event that hold a piece of text, or the length that stands for one."""

    @abstractmethod
    def assemble(self, events: list[Json]) -> JsonObject:
        """The response body that a stream, whole or cut short, amounts to."""

    @abstractmethod
    def role(self, message: JsonObject) -> Role:
        """The role is `tool` for a message that holds nothing but results."""

    @abstractmethod
    def parts(self, message: JsonObject) -> Iterable[Part]:
        """The message's text, thinking and media, in order."""

    @abstractmethod
    def tool_uses(self, message: JsonObject) -> Iterator[ToolUse]: ...

    @abstractmethod
    def tool_results(self, message: JsonObject) -> Iterator[ToolResult]: ...

    @abstractmethod
    def with_text(self, message: JsonObject, text: str) -> JsonObject:
        """A copy of a user's message that says something else. Any results in it stay."""

    def view(self, message: JsonObject) -> Message:
        role = self.role(message)
        parts = [] if role == "tool" else list(self.parts(message))
        return Message(role, parts, list(self.tool_uses(message)), list(self.tool_results(message)))

    def prompt(self, system: Json) -> Iterator[Part]:
        """The parts of a system prompt, which is a string, a message, or a list of blocks or of messages."""
        for item in system if isinstance(system, list) else (system,):
            yield from (isinstance(item, dict) and list(self.parts(item))) or parts_of(item)

    def recognises(self, message: JsonObject) -> bool:
        """Whether a message from a log or a span is this API's. It is false for plain `role` and `content`."""
        return False

    def continues(self, params: JsonObject) -> str | None:
        """The id of the response whose server-held history a request goes on from."""
        return None

    def tool_name(self, definition: JsonObject) -> str:
        return str(definition.get("name") or definition.get("type"))

    def tool(self, definition: JsonObject) -> ToolDefinition:
        fields = definition.get("function") or definition
        schema = fields.get("input_schema") or fields.get("parameters")
        return ToolDefinition(self.tool_name(definition), fields.get("description"), schema, fields.get("strict"))

    def essence(self, message: JsonObject) -> list[Json]:
        """What must survive when a message is echoed, without defaults and cache markers."""
        view = self.view(message)
        return [[view.text, *(result.id for result in view.results)], *map(list, view.calls)]

    def last_turn(self, messages: list[JsonObject]) -> tuple[int, int]:
        """Where the last assistant turn starts and ends. One that ends the request is a prefill and does not count."""
        end = len(messages)
        while end and self.role(messages[end - 1]) == "assistant":
            end -= 1
        while end and self.role(messages[end - 1]) != "assistant":
            end -= 1
        start = end
        while start and self.role(messages[start - 1]) == "assistant":
            start -= 1
        return start, end


def offered_names(dialect: Dialect, tools: list[Json]) -> list[str]:
    """The names that calls of these tools get. A namespace stands for the tools in it."""
    if "namespace" not in [tool.get("type") for tool in tools]:
        return [*map(dialect.tool_name, tools)]
    named = [*_in_namespaces(dialect, tools)]
    counts = Counter(name for _, name in named)
    return [f"{namespace}.{name}" if namespace and counts[name] > 1 else name for namespace, name in named]


def with_full_names(dialect: Dialect, uses: list[ToolUse], tools: list[Json] | None) -> list[ToolUse]:
    """A call's namespace is part of its tool's name, unless the tools offered show that no other has that name."""
    if not any(use.namespace for use in uses):
        return uses
    counts = Counter(name for _, name in _in_namespaces(dialect, tools or []))
    return [
        use._replace(name=f"{use.namespace}.{use.name}") if use.namespace and counts[use.name] != 1 else use
        for use in uses
    ]


def _in_namespaces(dialect: Dialect, tools: list[Json]) -> Iterator[tuple[str | None, str]]:
    for tool in tools:
        if tool.get("type") == "namespace" and type(tool.get("tools")) is list:
            yield from ((tool.get("name"), dialect.tool_name(inner)) for inner in tool["tools"])
        else:
            yield None, dialect.tool_name(tool)


def parse_arguments(text: Json) -> Json:
    """Parse arguments that came as JSON text. What the model left malformed stays text."""
    if not isinstance(text, str):
        return text
    try:
        return loads(text or "{}")
    except (ValueError, RecursionError):
        return text


def without(body: JsonObject, *names: str) -> JsonObject:
    """The body less the named fields. An explicit null stays, so that joining restores it."""
    return {name: value for name, value in body.items() if name not in names or value is None}


def present(**fields: Json) -> JsonObject:
    return {name: value for name, value in fields.items() if value is not None}
