"""What only Pydantic AI has."""

import asyncio

import pytest
from pydantic import BaseModel

import toolreel
from tests.frameworks.conftest import stack_named
from tests.frameworks.shop import LOOK_UP, QUESTION, REFUND, REFUND_ONCE, REFUND_TWICE, Shop
from tests.frameworks.support import calls, serious, turns, verdict
from toolreel.testing import ScriptedModel, call

pydantic_ai = pytest.importorskip("pydantic_ai")
stack = stack_named("pydantic_ai")
pytestmark = pytest.mark.slow


class Refund(BaseModel):
    order_id: str
    amount: int


@pytest.mark.parametrize("mode", ["async", "streamed"])
def test_an_output_tool_is_no_write_and_replays(mode, traces):
    def app(shop):
        return stack.build(
            shop, mode, stack.agent_of(shop, output_type=pydantic_ai.ToolOutput(Refund, name="send_refund"))
        )

    answer = call("send_refund", order_id="A-1042", amount=30)
    chat = app(Shop(model=ScriptedModel([LOOK_UP, answer, answer])))
    assert chat(QUESTION, "c-1") == chat(QUESTION, "c-1") == Refund(order_id="A-1042", amount=30)
    assert calls(traces, "tool", "side_effect", "outcome")[1:] == [("send_refund", "read", "ok")] * 2
    assert serious(traces) == set()
    assert [verdict(traces, run_id, app(Shop())) for run_id in turns(traces)] == ["same"] * 2


def test_turns_join_by_the_id_that_the_framework_makes_up_and_the_agent_itself_replays(traces):
    agent = stack.agent_of(shop := Shop())
    first = asyncio.run(agent.run(QUESTION, deps=shop.context))
    asyncio.run(agent.run(REFUND_ONCE, deps=shop.context, message_history=first.all_messages()))
    assert set(calls(traces, "conversation_id")) == {(first.conversation_id,)}
    assert [verdict(traces, run_id, stack.agent_of(Shop())) for run_id in turns(traces)] == ["same"] * 2


def test_a_made_up_id_does_not_replace_the_tasks_own(traces):
    agent = stack.agent_of(shop := Shop(decorators="guard"))
    for _ in range(2):
        with toolreel.run("worker", run_id="task-1"):
            asyncio.run(agent.run(REFUND_TWICE, deps=shop.context))
    assert shop.ran.count("issue_refund") == 1


def test_a_change_to_how_the_history_is_trimmed_diverges(traces):
    agent = stack.agent_of(shop := Shop())
    history = asyncio.run(agent.run(QUESTION, deps=shop.context, conversation_id="c-1")).all_messages()
    history += asyncio.run(agent.run("Thank you.", message_history=history)).new_messages()

    def app(kept):
        return lambda message: asyncio.run(agent.run(message, deps=shop.context, message_history=history[kept]))

    app(slice(None))(REFUND_ONCE)
    assert verdict(traces, turns(traces)[2], app(slice(None))) == "same"
    assert verdict(traces, turns(traces)[2], app(slice(-2, None))).startswith("diverged")


def test_a_renamed_tool_with_a_model_for_its_arguments_is_guarded_by_its_values(traces):
    def app(shop):
        @toolreel.guard(approve=shop.approve)
        @toolreel.tool(side_effect="external")
        def issue_refund(refund: Refund, idempotency_key: str):
            shop.ran.append(idempotency_key)
            return pydantic_ai.ToolReturn("Refunded.", content="The receipt is on its way.", metadata={"fee": 1})

        toolset = pydantic_ai.FunctionToolset([issue_refund]).prefixed("shop")
        return stack.build(shop, "async", stack.agent_of(shop, toolsets=[toolset]))

    asked = [call("shop_issue_refund", order_id="A-1042", amount=amount) for amount in (30, "30")]
    app(shop := Shop(model=ScriptedModel([*asked, "Done."])))(REFUND_ONCE, "c-1")
    assert calls(traces, "tool", "outcome") == [("shop_issue_refund", "ok"), ("shop_issue_refund", "deduplicated")]
    assert calls(traces, "arguments")[0] == ({"order_id": "A-1042", "amount": 30},)
    assert [(key,) for key in shop.ran] == calls(traces, "idempotency_key")[:1]
    assert verdict(traces, *turns(traces), app(Shop())) == "same"


@pytest.mark.parametrize("decorators", ["none", "guard"])
def test_a_tool_that_asks_for_approval_pauses_and_resumes(decorators, traces):
    def app(shop):
        @shop.declare
        def issue_refund(ctx: pydantic_ai.RunContext, order_id: str, amount: int):
            if not ctx.tool_call_approved:
                raise pydantic_ai.ApprovalRequired
            return shop.issue_refund(order_id, amount)

        agent = stack.agent_of(
            shop, tools=[issue_refund], toolsets=[], output_type=[str, pydantic_ai.DeferredToolRequests]
        )

        @toolreel.entrypoint(conversation_id="ticket")
        async def handle(message, ticket):
            paused = await agent.run(message)
            approvals = {asked.tool_call_id: True for asked in paused.output.approvals}
            results = pydantic_ai.DeferredToolResults(approvals=approvals)
            return (await agent.run(message_history=paused.all_messages(), deferred_tool_results=results)).output

        return handle

    shop = Shop(model=ScriptedModel([REFUND, "Done."]), decorators=decorators)
    assert asyncio.run(app(shop)(REFUND_ONCE, "t-1")) == "Done."
    assert (shop.ran, calls(traces, "outcome")) == (["issue_refund"], [("rejected",), ("ok",)])
    assert serious(traces) == set()
    assert verdict(traces, *turns(traces), app(Shop(decorators=decorators))) == "same"


def test_the_other_ways_to_stream_are_one_run_each(traces):
    agent = stack.agent_of(shop := Shop())

    async def events():
        async with agent.run_stream_events(QUESTION, deps=shop.context) as stream:
            return [event async for event in stream]

    asyncio.run(events())
    with asyncio.Runner(), agent.run_stream_sync(QUESTION, deps=shop.context) as result:
        assert result.get_output() == "It was delivered."
    assert [(row["status"], row["tool_calls"]) for row in traces.rows("FROM runs")] == [("ok", 1)] * 2


def test_a_tool_is_recorded_inside_the_wrapper_that_a_capability_puts_around_it(traces):
    class Stamping(pydantic_ai.WrapperToolset):
        async def call_tool(self, *args):
            return f"stamped {await super().call_tool(*args)}"

    class Stamp(pydantic_ai.capabilities.AbstractCapability):
        def get_wrapper_toolset(self, toolset):
            return Stamping(toolset)

    def app(shop):
        return stack.build(shop, "async", stack.agent_of(shop, capabilities=[Stamp()]))

    app(shop := Shop())(QUESTION, "c-1")
    assert "stamped" in str(shop.model.requests[1])
    assert [(source, "stamped" in text) for source, text in calls(traces, "source", "result")] == [("wrapper", False)]
    assert verdict(traces, *turns(traces), app(replayed := Shop())) == "same"
    assert replayed.ran == []
