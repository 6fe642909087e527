import json
from pathlib import Path

import pytest

import toolreel
from tests.collector.loop.kit import execute, yes
from toolreel.loop import Toolbox
from toolreel.testing import call

SHOP = '''
import toolreel

@toolreel.tool(side_effect="read")
def call_api(query: str):
    """Search. Not for refunds."""

@toolreel.tool(side_effect="external", identity=["order"], timeout=20, preview=print, status=print)
def refund(order: str, note: str):
    """Refund an order. Not for exchanges."""

toolbox = toolreel.Toolbox([call_api, refund])
number = 1

def handle(question): ...
'''


@pytest.mark.parametrize("name", ["toolbox", "handle"])
def test_the_contracts_of_an_application_are_printed_with_their_weaknesses(cli, name):
    Path("shop.py").write_text(SHOP)
    done = cli("tools", "--app", f"shop:{name}", "--format", "jsonl")
    rows = [list(json.loads(line).values())[:7] for line in done.stdout.splitlines()]
    assert rows == [
        ["call_api", "read", "none", 2, 60, "allowed", None],
        ["refund", "external", "with a preview", 0, 20, "once per order", "status check"],
    ]
    assert done.stderr.startswith("call_api: the name is generic")


def test_what_holds_no_tools_is_refused(cli):
    Path("shop.py").write_text(SHOP)
    assert "Name an agent" in cli("tools", "--app", "shop:number", status=2).stderr


def test_without_an_application_the_store_says_what_happened(cli):
    @toolreel.tool(side_effect="external")
    def refund() -> None: ...

    execute(Toolbox([refund], approve=yes), call("refund"), call("refund"))
    row = json.loads(cli("tools", "--format", "jsonl").stdout)
    assert [row[it] for it in ("side_effect", "calls", "approved", "deduplicated", "retried")] == [
        "external",
        2,
        1,
        1,
        0,
    ]
