import json
import subprocess
import sys

import anthropic
import pytest

import toolreel
from tests.collector.loop.kit import Driven, error_of, execute, fates, outcomes, yes
from toolreel import Injected, ToolError, ToolreelError
from toolreel.loop import Decision, Toolbox
from toolreel.testing import call, http_error


@pytest.fixture
def shop():
    done = []

    def dry_run(order):
        if order == "gone":
            raise ToolError("No such order.", code="not_found")
        return f"Would refund {order}"

    @toolreel.tool(side_effect="external", preview=dry_run)
    def refund(order: str, tenant: Injected[str] = "acme") -> str:
        done.append(("refund", order, tenant))
        return "refunded"

    @toolreel.tool(side_effect="write")
    def close() -> str:
        done.append("close")
        return "closed"

    @toolreel.tool(side_effect="read")
    def look() -> str:
        done.append("look")
        return "seen"

    return [look, refund, close], done


def test_the_approver_sees_the_preview_and_its_decision_is_recorded(agent, shop, traces):
    (tools, done), asked = shop, []

    def approve(request):
        asked.append((request.tool, request.arguments, request.preview))
        return Decision(request.arguments["order"] == "1", by="ann", reason="Policy 7.")

    script = [[call("refund", order="1"), call("refund", order="2"), call("close")], "Done."]
    result = agent(script, tools, approve=approve).run(run_id="t")
    assert asked[0] == ("refund", {"order": "1", "tenant": "acme"}, "Would refund 1")
    assert done == [("refund", "1", "acme"), "close"]
    assert error_of(result.calls[1])["message"].endswith("Policy 7.")
    spans = traces.rows("FROM tool_calls ORDER BY seq")
    assert [span["approval"] for span in spans] == ["approved", "denied", None]
    assert json.loads(spans[0]["attributes"])["approval"] == {"by": "ann", "reason": "Policy 7."}


def test_a_run_pauses_and_goes_on_from_the_call_that_waited(agent, shop, traces):
    tools, done = shop
    first = agent([[call("look"), call("refund", order="1"), call("close")]], tools)
    paused = first.run(run_id="t", conversation_id="c", tags={"a": "b"}, inject={"tenant": "globex"})
    assert (paused.status, done) == ("needs_approval", ["look"])
    assert [(it.tool, it.preview) for it in paused.pending] == [("refund", "Would refund 1")]

    later = agent(["Refunded."], tools)
    result = later.resume("t", approve=True)
    assert (result.status, result.text, result.steps) == ("ok", "Refunded.", 2)
    assert done == ["look", ("refund", "1", "globex"), "close"]
    assert [it["content"] for it in later.model.requests[0]["messages"][-1]["content"]] == [
        "seen",
        "refunded",
        "closed",
    ]
    assert traces.rows("SELECT DISTINCT conversation_id, tags FROM runs") == [
        {"conversation_id": "c", "tags": '{"a":"b"}'}
    ]
    assert traces.rows("SELECT count(DISTINCT idempotency_key) AS n FROM tool_calls WHERE tool = 'refund'") == [
        {"n": 1}
    ]
    with pytest.raises(ToolreelError, match="resumed already"):
        later.resume("t", approve=True)


def test_an_approval_covers_only_the_call_that_was_shown(agent, shop):
    tools, done = shop
    driven = agent([[call("refund", order="1"), call("refund", order="2")], "Done."], tools)
    again = driven.resume(driven.run(run_id="t").run_id, approve=True)
    assert (again.status, again.pending[0].arguments["order"], len(done)) == ("needs_approval", "2", 1)
    result = driven.resume(again.run_id, approve=Decision(False, reason="No."))
    assert (result.status, fates(result.messages[2]["content"]), len(done)) == ("ok", ["ok", "denied"], 1)


def test_a_yes_to_one_call_never_runs_the_other_call_of_a_retry(shop):
    tools, done = shop
    driven = Driven("sync", [call("refund", order="1"), call("refund", order="2"), "Done."], tools)
    shown, latest = (driven.run(run_id="t").pending[0] for _ in range(2))
    for call_id in (None, shown.call_id):
        with pytest.raises(ToolreelError, match="no longer be waiting for the call that was shown"):
            driven.resume("t", approve=True, call_id=call_id)
    assert done == []
    assert driven.resume("t", approve=True, call_id=latest.call_id).status == "ok"


def test_a_resume_that_fails_can_be_tried_again_without_repeating_the_write(agent, shop):
    tools, done = shop
    driven = agent([call("refund", order="1"), http_error(400), "Done."], tools)
    driven.run(run_id="t")
    with pytest.raises(anthropic.BadRequestError):
        driven.resume("t", approve=True)
    assert (outcomes(driven.resume("t", approve=True)), len(done)) == (["deduplicated"], 1)


RESUMER = """
import toolreel
from toolreel.loop import Agent
from toolreel.testing import ScriptedModel

@toolreel.tool(side_effect="external")
def sign_in(password: str) -> str:
    print(password)
    return "in"

print(Agent(ScriptedModel(["Done."]).client(), model="m", tools=[sign_in]).resume("t", approve=True).status)
"""


def test_another_process_resumes_with_the_real_arguments_and_not_the_redacted_ones(traces):
    @toolreel.tool(side_effect="external")
    def sign_in(password: str) -> str:
        raise AssertionError

    Driven("sync", [call("sign_in", password="horse")], [sign_in]).run("It is horse", run_id="t")
    done = subprocess.run([sys.executable, "-c", RESUMER], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["horse", "ok"]
    assert "horse" not in str(traces.rows("FROM spans") + traces.rows("FROM messages"))


def test_a_resumed_run_shares_its_conversations_history(traces, shop):
    Driven("sync", [call("refund", order="1")], shop[0]).run(run_id="t", conversation_id="chat")
    toolreel.configure()  # as in another process, which has not seen the reply
    Driven("sync", ["Done."], shop[0]).resume("t", approve=True)
    assert traces.rows("SELECT thread_id FROM spans WHERE kind = 'model'") == [{"thread_id": "chat"}] * 2


def test_another_agent_cannot_resume_a_run(shop):
    Driven("sync", [call("refund", order="1")], shop[0], name="support").run(run_id="t")
    with pytest.raises(ToolreelError, match="paused by the agent 'support'"):
        Driven("sync", [], shop[0], name="sales").resume("t", approve=True)


@pytest.mark.parametrize("approver", [None, lambda call: None, lambda call: "no", lambda call: 1 / 0])
def test_only_a_clear_yes_approves(shop, approver):
    tools, done = shop
    assert fates(execute(Toolbox(tools, approve=approver), call("refund", order="1"))) == ["needs_approval"]
    assert done == []


def test_an_approver_may_be_a_coroutine_function(agent, shop):
    async def approve(request):
        return True

    assert outcomes(agent([call("refund", order="1"), "Done."], shop[0], approve=approve).run(run_id="t")) == ["ok"]


def test_nobody_is_asked_about_a_repeat_or_a_failed_dry_run(shop):
    asked = []
    toolbox = Toolbox(shop[0], approve=lambda request: asked.append(request) is None)
    results = execute(toolbox, call("refund", order="1"), call("refund", order="1"), call("refund", order="gone"))
    assert (fates(results), len(asked)) == (["ok", "repeat", "not_found"], 1)


def test_a_read_can_need_approval():
    @toolreel.tool(side_effect="read", needs_approval=True)
    def salary() -> int:
        return 1

    assert fates(execute(Toolbox([salary]), call("salary"))) == ["needs_approval"]
    assert fates(execute(Toolbox([salary], approve=yes), call("salary"))) == ["ok"]


def test_an_agent_can_be_limited_by_name_and_by_class(agent, shop):
    tools, done = shop
    driven = agent([call("refund", order="1"), "Sorry."], tools, allow=["read", "close"], approve=yes)
    result = driven.run()
    assert [it["name"] for it in driven.model.requests[0]["tools"]] == [
        "look",
        "close",
        "read_more",
        "get_action_status",
    ]
    assert (error_of(result.calls[0])["code"], done) == ("not_allowed", [])
    with pytest.raises(ToolreelError, match="allow names 'reed'"):
        Toolbox(tools, allow=["reed"])
