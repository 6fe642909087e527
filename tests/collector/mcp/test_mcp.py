import asyncio
import json
import sys
from pathlib import Path
from typing import Annotated

import pytest

import toolreel
from tests.collector.loop.kit import STYLES, Driven, execute, fates, outcomes, yes
from toolreel import Injected, RecordId, ToolError, ToolreelError
from toolreel.loop import Toolbox
from toolreel.testing import call

pytest.importorskip("mcp", reason="the mcp extra is not installed")

from mcp import Client, StdioServerParameters
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

from toolreel.mcp import mount, publish


@pytest.fixture
def done():
    return []


@pytest.fixture
def server(done):
    server = MCPServer("shop")

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    def search(query: str) -> str:
        """Find orders."""
        return "Order A-1"

    @server.tool(annotations=ToolAnnotations(destructive_hint=False, open_world_hint=False))
    def label(text: str) -> str:
        raise ValueError

    @server.tool(annotations=ToolAnnotations(destructive_hint=False))
    def notify() -> None: ...

    @server.tool()
    def refund(order: str, tenant: str, idempotency_key: str) -> str:
        done.append((order, tenant, idempotency_key))
        return "refunded"

    return server


def test_mounted_tools_are_classed_by_their_annotations_unless_told_otherwise(server, store):
    with mount(server) as tools:
        assert {it.name: it.side_effect for it in tools} == {
            "label": "write",
            "notify": "external",
            "refund": "external",
            "search": "read",
        }
    Path("toolreel.toml").write_text('[tools.shop_search]\nside_effect = "external"')
    toolreel.configure(store=store)
    with mount(server, prefix="shop_", contracts={"notify": {"side_effect": "write"}}) as tools:
        assert [it.side_effect for it in tools] == ["write", "write", "external", "external"]
    with pytest.raises(ToolreelError, match="contracts names 'serch'"), mount(server, contracts={"serch": {}}):
        pass


@pytest.mark.parametrize("style", STYLES[:2])
def test_mounted_tools_get_every_guard(server, done, traces, style):
    refund = call("refund", order="A-1")
    forged = call("refund", order="A-1", tenant="globex")
    script = [
        refund,
        call("search", query="a"),
        [forged, refund, refund, call("label", text=1), call("label", text="x")],
        "Done.",
    ]
    with mount(server, injected=["tenant"], record_ids={"order": RecordId()}) as tools:
        driven = Driven(style, script, tools, approve=yes, inject={"tenant": "acme"})
        result = driven.run(run_id="t")
    assert outcomes(result) == ["rejected", "ok", "rejected", "ok", "deduplicated", "rejected", "in_doubt"]
    [span] = traces.rows("FROM tool_calls WHERE tool = 'refund' AND outcome = 'ok'")
    assert (done, span["side_effect_source"]) == ([("A-1", "acme", span["idempotency_key"])], "mcp")
    offered = driven.model.requests[0]["tools"][2]
    assert (offered["strict"], list(offered["input_schema"]["properties"])) == (True, ["order"])


@pytest.fixture
def toolbox(done):
    @toolreel.tool(side_effect="read")
    def search() -> list:
        """Find orders."""
        return ["A-1"] * 3000

    @toolreel.tool(side_effect="external")
    def refund(order: Annotated[str, RecordId()], amount: int, user: Injected[str]) -> str:
        if amount < 0:
            raise ToolError("Negative.", code="declined", definite=True)
        done.append((order, user))
        return "refunded"

    return Toolbox([search, refund], approve=lambda request: request.arguments["amount"] < 100)


def test_a_published_toolbox_keeps_its_guards(toolbox, done, traces):
    async def main():
        server = publish(
            toolbox, conversation_id=lambda request: request.meta["user"], inject=lambda request: request.meta
        )
        async with Client(server) as client:

            async def ask(user, name, **arguments):
                result = await client.call_tool(name, arguments, meta={"user": user})
                return {"content": result.content[0].text, "is_error": result.is_error}

            hints = {it.name: it.annotations.read_only_hint for it in (await client.list_tools()).tools}
            page = json.loads((await ask("ann", "search"))["content"])
            return hints, [
                await ask("ann", "read_more", cursor=page["cursor"]),
                await ask("bob", "refund", order="A-1", amount=5),
                await ask("ann", "refund", order="A-1", amount=500),
                await ask("ann", "refund", order="A-1", amount=5),
                await ask("ann", "refund", order="A-1", amount=5),
            ]

    hints, results = asyncio.run(main())
    assert hints == {"search": True, "refund": False, "read_more": True, "get_action_status": True}
    assert (fates(results), done) == (["ok", "unknown_id", "denied", "ok", "repeat"], [("A-1", "ann")])
    assert len(traces.tool_calls()) == 6


def test_a_published_toolbox_can_be_mounted_and_its_definite_failures_stay_definite(toolbox):
    async def main():
        server = publish(toolbox, conversation_id="c", inject=lambda request: {"user": "ann"})
        async with mount(server, prefix="shop_") as tools:
            refunds = [call("shop_refund", order="A-1", amount=amount) for amount in (-1, 5)]
            return fates(execute(Toolbox(tools, approve=yes), call("shop_search"), *refunds))

    assert asyncio.run(main()) == ["ok", "declined", "ok"]


SERVER = """
import anyio, toolreel
from mcp.server.stdio import stdio_server
from toolreel.loop import Toolbox
from toolreel.mcp import publish

@toolreel.tool(side_effect="read", max_chars=None)
def add(a: int, b: int) -> int:
    return a + b

async def main():
    server = publish(Toolbox([add]), conversation_id="desk")
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())

anyio.run(main)
"""


def test_both_ends_work_over_stdio():
    with mount(StdioServerParameters(command=sys.executable, args=["-c", SERVER])) as tools:
        assert execute(Toolbox(tools), call("add", a=1, b=2))[0]["content"] == "3"


def test_an_image_passes_through_publishing_and_mounting():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw0K" * 5000}}
    blocks = [{"type": "text", "text": "The mug."}, image]
    photo = toolreel.tool(side_effect="read", name="photo")(lambda: blocks)
    with mount(publish(Toolbox([photo]), conversation_id="desk"), prefix="shop_") as tools:
        assert execute(Toolbox(tools), call("shop_photo"))[0]["content"] == blocks


def test_a_call_that_never_ends_does_not_hold_the_mount_open():
    server = MCPServer("shop")

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    async def stall() -> None:
        await asyncio.Event().wait()

    with mount(server, contracts={"stall": {"timeout": 0.2}}) as tools:
        assert fates(execute(Toolbox(tools), call("stall"))) == ["timeout"]
