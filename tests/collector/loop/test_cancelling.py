import asyncio

import pytest

import toolreel
from tests.collector.loop.kit import Driven, config, eventually, fates, outcomes, yes
from toolreel.loop import partial_result
from toolreel.record.scope import current_scope
from toolreel.state import writes_in_doubt
from toolreel.testing import call


@toolreel.tool(side_effect="read")
def look() -> str:
    return "seen"


@pytest.mark.parametrize(("side_effect", "outcome"), [("read", "error"), ("external", "in_doubt")])
def test_a_run_cancelled_during_a_tool_has_every_call_answered_in_order(traces, side_effect, outcome):
    began, release, runs = asyncio.Event(), asyncio.Event(), []

    @toolreel.tool(side_effect=side_effect)
    async def slow() -> str:
        began.set()
        await release.wait()
        runs.append(1)
        return "late"

    @toolreel.tool(side_effect="write")
    def save() -> None:
        raise AssertionError

    calls = [call(name) | {"id": f"toolu_{name}"} for name in ("slow", "save", "look")]
    agent = Driven("async", [calls, call("slow"), "Done."], [slow, save, look], approve=yes).agent

    async def main():
        task = asyncio.create_task(agent.run("Go", conversation_id="c"))
        await began.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError) as raised:
            await task
        stopped = partial_result(raised.value)
        release.set()
        return stopped, await agent.run("Again", messages=stopped.messages, conversation_id="c")

    stopped, again = asyncio.run(main())
    assert (stopped.status, outcomes(stopped)) == ("cancelled", [outcome, "rejected", "rejected"])
    assert [it["tool_use_id"] for it in stopped.messages[-1]["content"]] == [it["id"] for it in calls]
    assert (outcomes(again), runs) == (["ok" if side_effect == "read" else "deduplicated"], [1])
    assert traces.rows("SELECT status, tool_calls FROM runs ORDER BY started_at")[0] == {
        "status": "cancelled",
        "tool_calls": 3,
    }


@pytest.mark.parametrize("timeout", [None, 60])
def test_ctrl_c_in_a_write_leaves_it_in_doubt(timeout):
    @toolreel.tool(side_effect="write", timeout=timeout)
    def save() -> None:
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as raised:
        Driven("sync", [[call("save"), call("look")]], [save, look]).run()
    assert outcomes(partial_result(raised.value)) == ["in_doubt", "rejected"]
    assert not eventually(lambda: writes_in_doubt(config()))[0].still_running


def test_a_history_that_was_saved_before_its_results_is_mended(agent):
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": [call("look") | {"id": "toolu_1"}]}]
    result = agent(["Sorry."], [look]).run("Hello?", messages=history)
    assert (fates(result.messages[2]["content"]), len(history)) == (["cancelled"], 2)


def test_leaving_a_stream_ends_the_run_and_its_model_call(traces):
    events = Driven("stream", [["A long answer, in several pieces.", call("look")]], [look]).agent.stream("Hi")
    next(events)
    assert current_scope() is None
    events.close()
    assert (traces.runs()["status"].item(), traces.model_calls()["outcome"].item()) == ("cancelled", "partial")


def test_leaving_an_async_stream_does_too(traces):
    async def main():
        events = Driven("async", ["A long answer, in several pieces."]).agent.stream("Hi")
        await anext(events)
        assert current_scope() is None
        await events.aclose()

    asyncio.run(main())
    assert (traces.runs()["status"].item(), traces.model_calls()["outcome"].item()) == ("cancelled", "partial")
