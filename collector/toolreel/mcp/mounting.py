"""An MCP server's tools, as contracts that a Toolbox can enforce."""

import asyncio
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from anyio.from_thread import start_blocking_portal
from mcp import Client, MCPError, types
from referencing import Registry

from toolreel.errors import ToolreelError, require
from toolreel.loop.media import text_block
from toolreel.mcp.publishing import OUTCOME
from toolreel.record import seams
from toolreel.spans.span import DeclaredEffect
from toolreel.tools.errors import ToolError
from toolreel.tools.markers import RecordId
from toolreel.tools.tool import Foreign, Tool
from toolreel.values.codec import JsonObject, loads

_KEY = "idempotency_key"
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_NEVER_RAN = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


class Mount:
    """A connection that lasts for a `with` or `async with` block, whose value is the list of tools."""

    def __init__(
        self, client: Client, build: Callable[[types.Tool, Callable[..., Any]], Tool], named: set[str]
    ) -> None:
        self._client, self._build, self._named = client, build, named
        self._open = ExitStack()

    def __enter__(self) -> list[Tool]:
        try:
            # The connection gets an event loop of its own, so that sync and async agents can share it.
            portal = self._open.enter_context(start_blocking_portal())
            self._open.callback(portal.call, partial(portal.stop, cancel_remaining=True))  # calls that timed out
            self._open.enter_context(portal.wrap_async_context_manager(self._client))
            listed = portal.call(self._list)
            if unknown := self._named - {it.name for it in listed}:
                raise ToolreelError(f"contracts names {min(unknown)!r}, which the MCP server does not have.")
            return [self._build(it, partial(portal.call, self._client.call_tool)) for it in listed]
        except BaseException:
            self._open.close()
            raise

    def __exit__(self, *exception: object) -> None:
        self._open.close()  # without the exception, which the client would wrap in an ExceptionGroup

    async def __aenter__(self) -> list[Tool]:
        return await asyncio.to_thread(self.__enter__)

    async def __aexit__(self, *exception: object) -> None:
        await asyncio.to_thread(self.__exit__)

    async def _list(self) -> list[types.Tool]:
        """By name, since a server's own order may change, and the request's bytes with it."""
        tools: dict[str, types.Tool] = {}
        cursor = None
        while True:
            page = await self._client.list_tools(cursor=cursor)
            is_new = any(it.name not in tools for it in page.tools)
            tools |= {it.name: it for it in page.tools}
            if (cursor := page.next_cursor) is None or not is_new:
                return [tools[name] for name in sorted(tools)]


def mount(
    server: Any,
    *,
    prefix: str = "",
    contracts: Mapping[str, Mapping[str, Any]] | None = None,
    injected: Collection[str] = (),
    record_ids: Mapping[str, RecordId] | None = None,
) -> Mount:
    """Connect to an MCP server. Its tools are classed by `contracts`, else the config, else their annotations.

    Args:
        server: An `mcp.Client` that is not yet connected, or what that takes: a URL, stdio parameters or a server.
        prefix: Put before each tool's name.
        contracts: Options of `@tool`, by the server's name for the tool.
        injected: Arguments, of any tool, that come from `inject=` and not from the model.
        record_ids: Arguments, of any tool, that are record ids.
    """

    def build(listed: types.Tool, send: Callable[..., Any]) -> Tool:
        name = prefix + re.sub(r"[^a-zA-Z0-9_-]", "_", listed.name)
        options = dict((contracts or {}).get(listed.name, {}))
        configured = seams.handler().recorder.config.tools.get(name)
        effects = {"span": options.pop("side_effect", None), "config": configured and configured.side_effect}
        source, effect = next((it for it in effects.items() if it[1]), ("mcp", effect_of(listed.annotations)))
        properties = listed.input_schema.get("properties", {})
        hidden = [it for it in (*injected, _KEY) if it in properties]
        schema = _without(listed.input_schema, hidden)
        foreign = Foreign(
            description=listed.description or listed.title or "",
            schema=schema,
            check=_checker(schema, hidden),
            class_source=source,
            injected=tuple(it for it in hidden if it != _KEY),
            record_ids=record_ids or {},
        )
        # The hint is the server's own claim, so it is not trusted with what cannot be undone.
        is_idempotent = effect == "write" and bool(listed.annotations and listed.annotations.idempotent_hint)
        function = _caller(send, listed.name, takes_key=_KEY in hidden)
        options = {"name": name, "side_effect": effect, "idempotent": is_idempotent, **options}
        return Tool(function=function, foreign=foreign, **options)

    return Mount(server if isinstance(server, Client) else Client(server), build, set(contracts or ()))


def effect_of(hints: types.ToolAnnotations | None) -> DeclaredEffect:
    """By the protocol's defaults, a tool that says nothing is destructive and reaches the outside world."""
    if hints is not None and hints.read_only_hint:
        return "read"
    return "write" if hints and hints.destructive_hint is False and hints.open_world_hint is False else "external"


def _without(schema: JsonObject, names: list[str]) -> JsonObject:
    properties = {name: it for name, it in schema.get("properties", {}).items() if name not in names}
    required = [name for name in schema.get("required", ()) if name not in names]
    return {name: it for name, it in schema.items() if name != "$schema"} | {
        "properties": properties,
        "required": required,
    }


def _checker(schema: JsonObject, hidden: list[str]) -> Callable[[JsonObject], list[str]]:
    # An empty registry, so that a `$ref` in a foreign schema is never fetched.
    validator = require("jsonschema", extra="mcp").Draft202012Validator(schema, registry=Registry())

    def check(arguments: JsonObject) -> list[str]:
        is_open = schema.get("additionalProperties") or "patternProperties" in schema
        unknown = [it for it in arguments if it in hidden or not (is_open or it in schema["properties"])]
        problems = [f"{name}: no such argument" for name in unknown]
        return problems + [f"{it.json_path}: {it.message}" for it in validator.iter_errors(arguments)]

    return check


def _caller(send: Callable[..., Any], name: str, *, takes_key: bool) -> Callable[..., Any]:
    def call(*, idempotency_key: str, **arguments: Any) -> Any:
        try:
            result: types.CallToolResult = send(name, arguments | ({_KEY: idempotency_key} if takes_key else {}))
        except MCPError as error:
            raise ToolError(str(error), code="invalid_arguments" if error.code in _NEVER_RAN else "failed") from error
        parts = [it.text if isinstance(it, types.TextContent) else _describe(it) for it in result.content]
        text = "\n".join(parts)
        if result.is_error:
            raise _failure(text, (result.meta or {}).get(OUTCOME))
        if any(map(_is_image, result.content)):
            return [
                _image(it) if _is_image(it) else text_block(part)
                for it, part in zip(result.content, parts, strict=True)
                if part
            ]
        return text if parts or result.structured_content is None else result.structured_content

    return call


def _is_image(block: Any) -> bool:
    return isinstance(block, types.ImageContent) and block.mime_type in _IMAGE_TYPES


def _image(block: Any) -> JsonObject:
    return {"type": "image", "source": {"type": "base64", "media_type": block.mime_type, "data": block.data}}


def _describe(block: Any) -> str:
    """What the model cannot take, such as audio, is only named."""
    inner = getattr(block, "resource", block)
    facts = (block.type, getattr(inner, "mime_type", None), getattr(inner, "uri", None))
    return getattr(inner, "text", None) or f"[{' '.join(str(fact) for fact in facts if fact)}]"


def _failure(text: str, outcome: str | None) -> ToolError:
    """The protocol has no way to say that a write did not happen, but a published Toolbox has."""
    if outcome is None:
        return ToolError(text)
    fields = loads(text)["error"]
    return ToolError(fields.pop("message"), **fields, definite=outcome in ("rejected", "error"))
