import pytest

import toolreel
from toolreel.loop import Agent, Toolbox
from toolreel.testing import ScriptedModel, assert_tools_sent, check_tools, tool_problems


def declared(name, doc="Find orders. Not for products.", **contract):
    def function(query: str) -> None: ...

    function.__doc__ = doc
    return toolreel.tool(side_effect="read", name=name, **contract)(function)


@pytest.mark.parametrize(
    ("tool", "problem"),
    [
        (declared("call_api"), "call_api: the name is generic"),
        (declared("doAction"), "doAction: the name is generic"),
        (declared("get_order", "Get an order."), 'get_order: it has no "Not for'),
        (declared("get_order", None), "get_order: it has no description"),
    ],
)
def test_a_weak_tool_is_named(tool, problem):
    with pytest.raises(AssertionError, match=problem):
        check_tools([tool])


def test_twenty_tools_are_too_many_unless_some_are_deferred():
    tools = [declared(f"get_order_{n}", strict=False) for n in range(20)]
    assert tool_problems(tools[:19]) == tool_problems(Toolbox(tools, defer=["get_order_0"])) == []
    assert tool_problems(tools)[0].startswith("20 tools")


def test_tools_must_go_out_on_every_request_strict_and_unchanged():
    model = ScriptedModel(["Hi."])
    agent = Agent(model.client(), model="m", tools=[declared("get_order")])
    with pytest.raises(AssertionError, match="No request"):
        assert_tools_sent(model, agent)
    agent.run("Hi")
    assert_tools_sent(model, agent)
    [sent] = model.requests
    for tools, problem in [
        ([], "2 did not offer get_order"),
        ([sent["tools"][0] | {"strict": False}], "without strict"),
        (sent["tools"][::-1], "differ"),
    ]:
        with pytest.raises(AssertionError, match=problem):
            assert_tools_sent([sent, sent | {"tools": tools}], agent)
