from typing import Annotated

import pydantic
import pytest

import toolreel
from tests.collector.loop.kit import execute, fates, outcomes
from toolreel import RecordId
from toolreel.loop import Toolbox
from toolreel.testing import call

OrderId = Annotated[str, RecordId()]


class Line(pydantic.BaseModel):
    item: Annotated[int, RecordId()]


@toolreel.tool(side_effect="read")
def search(query: str) -> dict:
    return {"query": query, "orders": [{"id": "A-1042", "items": [7], "note": "Replaces B-9."}]}


@toolreel.tool(side_effect="read")
def details(order: OrderId, lines: list[Line] = (), other: OrderId | None = None) -> str:
    return "ok"


@toolreel.tool(side_effect="read")
def track(order: Annotated[str, RecordId(from_user=True)]) -> str:
    return "ok"


TOOLS = [search, details, track]


@pytest.mark.parametrize(
    ("arguments", "fate"),
    [
        ({"order": "A-1042"}, "ok"),
        ({"order": "B-9", "lines": [{"item": 7}], "other": None}, "ok"),
        ({"order": "A-104"}, "unknown_id"),
        ({"order": "1042"}, "unknown_id"),
        ({"order": ""}, "unknown_id"),
        ({"order": "Z-1"}, "unknown_id"),
        ({"order": "A-1042", "lines": [{"item": 8}]}, "unknown_id"),
        ({"order": "A-1042", "other": "C-3"}, "unknown_id"),
    ],
)
def test_an_id_must_have_been_returned_and_not_just_echoed(arguments, fate):
    assert fates(execute(Toolbox(TOOLS), call("search", query="Z-1"), call("details", **arguments)))[1] == fate


def test_the_error_about_an_invented_id_does_not_ground_it(agent):
    invented = call("details", order="Z-1")
    assert outcomes(agent([invented, invented, "Sorry."], TOOLS).run()) == ["rejected"] * 2


def test_an_id_that_the_user_typed_counts_only_where_the_tool_allows_it(agent):
    script = [
        ["Is it Z-2?", call("details", order="Z-1"), call("track", order="Z-1"), call("track", order="Z-2")],
        "Ok.",
    ]
    assert outcomes(agent(script, TOOLS).run("Where is #Z-1?")) == ["rejected", "ok", "rejected"]


def test_an_id_from_an_earlier_turn_counts(agent):
    first = agent([call("search", query="a"), "Found."], TOOLS).run()
    later = agent([call("details", order="A-1042"), "Here."] * 2, TOOLS)
    assert outcomes(later.run(messages=first.messages)) == ["ok"]
    assert outcomes(later.run()) == ["rejected"]
