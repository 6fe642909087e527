import time
from types import SimpleNamespace

import httpx2
import pytest

import toolreel
from tests.collector.loop.kit import Driven, error_of, outcomes
from toolreel import ToolreelError
from toolreel.loop import budget
from toolreel.testing import call, http_error, reply
from toolreel_analysis import replay


@toolreel.tool(side_effect="read")
def poll(timeout: float) -> float:
    return timeout


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=time.monotonic(), monotonic=lambda: clock.now)
    monkeypatch.setattr(budget, "time", clock)
    return clock


def test_a_run_stops_after_five_model_calls_and_says_where_it_got_to(agent, traces):
    driven = agent(lambda request: call("poll"), [poll])
    result = driven.run()
    assert (result.status, len(driven.model.requests), outcomes(result)) == ("max_steps", 5, ["ok"] * 5)
    assert "limit of model calls after 5" in result.report
    assert "poll (ok)" in result.report
    assert traces.runs()["status"].to_list() == ["max_steps"]
    assert driven.run("Go on", messages=result.messages).steps == 5


def test_a_run_stops_once_it_has_spent_its_budget(agent):
    costly = reply(call("poll"), usage={"input_tokens": 100_000, "output_tokens": 0})
    result = agent(lambda request: costly, [poll], model="claude-sonnet-4-6", max_cost_usd=0.5).run()
    assert (result.status, result.steps) == ("max_cost", 2)


def test_a_spend_budget_needs_a_known_price(agent):
    with pytest.raises(ToolreelError, match="no price is known for the model 'homemade'"):
        agent([], model="homemade", max_cost_usd=1)


def test_a_stream_that_is_still_coming_is_left_when_time_is_up(clock, traces):
    events = Driven("stream", ["A long answer, in many pieces."], max_seconds=30).agent.stream("Hi")
    next(events)
    clock.now += 31
    assert [event.status for event in events] == ["max_seconds"]
    assert traces.model_calls()["outcome"].item() == "partial"


@pytest.mark.parametrize("style", ["sync", "async"])
def test_no_tool_starts_once_time_is_up_and_reads_get_only_what_is_left(style, clock):
    def slow(request):
        clock.now += 20
        return call("poll")

    result = Driven(style, slow, [poll], max_seconds=30).run()
    assert (result.status, result.calls[0].content) == ("max_seconds", "10.0")
    assert error_of(result.calls[1])["code"] == "out_of_time"


@pytest.mark.parametrize("failure", [http_error(529), httpx2.ReadTimeout("slow")])
def test_the_sdks_retries_cannot_overrun_the_time(agent, clock, failure):
    def stalled(request):
        clock.now += 31
        return failure

    driven = agent(stalled, max_seconds=30)
    assert (driven.run().status, len(driven.model.requests)) == ("max_seconds", 1)


def test_no_later_call_of_a_reply_starts_once_time_is_up(agent, clock):
    @toolreel.tool(side_effect="write")
    def save(page: int) -> str:
        clock.now += 20
        return "saved"

    result = agent(
        [[call("save", page=1), call("poll"), call("save", page=2), call("save", page=3)]], [save, poll], max_seconds=30
    ).run()
    assert (result.status, outcomes(result)) == ("max_seconds", ["ok", "ok", "ok", "rejected"])
    assert result.calls[1].content == "10.0"


def delegating_to(model):
    costly = reply("Found.", usage={"input_tokens": 100_000, "output_tokens": 0})
    inner = Driven("sync", lambda request: costly, model=model)
    return toolreel.tool(side_effect="read", name="research")(lambda: inner.run().text)


def test_what_an_agent_inside_a_tool_spends_counts(agent, traces):
    tools = [delegating_to("claude-sonnet-4-6")]
    driven = agent(lambda request: call("research"), tools, max_cost_usd=0.5)
    result = driven.run()
    assert (result.status, result.steps) == ("max_cost", 2)
    assert replay(traces, result.run_id, app=driven.agent).verdict == "same"


def test_an_agent_with_no_known_price_cannot_run_inside_a_spend_budget(agent):
    result = agent([call("research"), "Sorry."], [delegating_to("homemade")], max_cost_usd=0.5).run()
    assert "no price is known for the model 'homemade'" in error_of(result.calls[0])["message"]
