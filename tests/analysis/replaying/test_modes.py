import json

import pytest

import toolreel
from tests.analysis.replaying.shop import MODEL, TICKET, Shop
from toolreel import ToolreelError
from toolreel.testing import call
from toolreel_analysis import Fork, replay

LOOK, (REFUND, EMAIL), _ = TICKET
REWORDED = call("email", to="ann@example.com", body="Your money is on its way.")


def changes(result):
    return [(effect.change, effect.tool, effect.same_identity) for effect in result.effects]


@pytest.fixture(params=["own loop", "agent"])
def either(request):
    """The recorded shop, and a function that gives its application as it is now."""
    shop = Shop()
    if request.param == "own loop":
        return shop.record(), lambda: shop.handle
    shop.agent().run("Refund order 1042.", run_id="ticket")
    shop.ran.clear()
    return shop, shop.agent


def test_ignored_differences_are_listed_and_the_rest_is_still_checked(shop, traces):
    shop.system, shop.definitions[0]["description"] = "New.", "New."
    ignore = ["system", "tools[*].description"]
    result = replay(traces, "ticket", app=shop.handle, ignore=ignore)
    assert result.verdict == "same"
    assert {it.path for it in result.ignored} == {"$.system", "$.tools[0].description"}
    assert "behaviour was not tested" in result.notes[0]
    shop.fee = 1
    assert replay(traces, "ticket", app=shop.handle, ignore=["$"]).difference.kind == "arguments"


def test_keeping_going_gives_a_recording_of_the_intended_change(shop, traces):
    from toolreel_analysis.replaying import replay_recording

    shop.system = "New."
    result = replay(traces, "ticket", app=shop.handle, keep_going=True)
    assert (result.verdict, result.complete, result.effects) == ("diverged", True, [])
    assert replay_recording(result.recording, app=shop.handle).verdict == "same"


def test_a_live_model_may_reword_a_write(either, traces):
    shop, app = either
    shop.use([LOOK, [REWORDED, REFUND], "All done."])
    result = replay(traces, "ticket", app=app(), model="claude-opus-5-6", fail_on="effects")
    assert (result.verdict, result.passed, shop.ran) == ("diverged", True, [])
    assert changes(result) == [("altered", "email", True)]
    assert {request["model"] for request in shop.model.requests} == {"claude-opus-5-6"}
    assert result.spent_usd == pytest.approx(result.after.cost_usd)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([LOOK, EMAIL, "No refund."], ("dropped", "refund", False)),
        ([LOOK, [EMAIL, call("refund", order_id="1042", amount=99)]], ("altered", "refund", False)),
        ([LOOK, [EMAIL, REFUND], call("refund", order_id="7", amount=1)], ("added", "refund", False)),
    ],
)
def test_a_live_model_that_changes_a_write_fails_and_nothing_runs(either, traces, script, expected):
    shop, app = either
    shop.use(script)
    result = replay(traces, "ticket", app=app(), live_model=True, fail_on="effects")
    assert (result.passed, changes(result), shop.ran) == (False, [expected], [])


def test_a_call_that_the_recording_cannot_answer_may_get_an_error_result(traces):
    shop = Shop()
    shop.agent().run("Refund order 1042.", run_id="ticket")
    shop.ran.clear()
    shop.use([call("order", order_id="9"), *TICKET])
    result = replay(traces, "ticket", app=shop.agent(), live_model=True, unanswered="error", fail_on="effects")
    assert (result.passed, result.complete, shop.ran) == (True, True, [])
    assert shop.model.requests[1]["messages"][-1]["content"][0]["is_error"]


def test_the_control_run_has_the_recorded_model_and_prompt(shop, traces):
    shop.system = "Never refund."
    shop.use([LOOK, "No.", *TICKET])
    result = replay(traces, "ticket", app=shop.handle, model="claude-opus-5-6", control=True)
    assert (result.verdict, result.control.verdict) == ("diverged", "same")
    sent = [(request["model"], request["system"]) for request in shop.model.requests]
    assert sent == [("claude-opus-5-6", "Never refund.")] * 2 + [(MODEL, "You help customers.")] * 3


@pytest.mark.parametrize("model", [MODEL, "a-model-of-unknown-price"])
def test_the_spend_cap_ends_live_calls(shop, traces, model):
    shop.use(TICKET)
    result = replay(traces, "ticket", app=shop.handle, model=model, max_cost=1e-6, fail_on="effects")
    assert (result.cause, result.passed, len(shop.model.requests)) == ("the spend cap was reached", False, 1)


def test_a_live_model_is_not_offered_an_unwrapped_tool(shop, traces):
    shop.definitions.append({"name": "wipe_disk", "input_schema": {}})
    assert "`wipe_disk` is not wrapped" in replay(traces, "ticket", app=shop.handle, live_model=True).reason
    assert shop.model.requests == []


def test_live_tools_are_the_reads_and_the_writes_that_are_named(either, traces):
    shop, app = either
    assert replay(traces, "ticket", app=app(), live_tools=True).verdict == "same"
    assert shop.ran == ["order"]
    shop.status = "lost"
    found = replay(traces, "ticket", app=app(), live_tools=True, live_writes=["email"]).difference
    assert (found.kind, found.path, found.replayed) == ("tool_result", "$.result.status", "lost")
    assert shop.ran == ["order", "order", "email"]


def test_a_fork_replaces_a_result_and_goes_on_live(either, traces):
    shop, app = either
    shop.use(["It never shipped."])
    result = replay(traces, "ticket", app=app(), fork=Fork(step=1, result='{"status": "lost"}'))
    [request] = shop.model.requests
    assert json.loads(request["messages"][-1]["content"][0]["content"]) == {"status": "lost"}
    assert changes(result) == [("dropped", "refund", False), ("dropped", "email", False)]


def test_a_fork_that_edits_a_message_drops_the_thinking_that_was_bound_to_it(traces):
    old, new = ({"type": "thinking", "thinking": "Hm.", "signature": it} for it in ("old", "new"))
    shop = Shop([[old, LOOK], "Done."]).record()
    shop.use([[new, LOOK], "Fine."])
    replay(traces, "ticket", app=shop.handle, fork=Fork(step=1, message="Just look."))
    messages = shop.model.requests[-1]["messages"]
    assert messages[0]["content"] == "Just look."
    assert (old in messages[1]["content"], new in messages[3]["content"]) == (False, True)


def test_a_fork_that_the_run_never_reaches_is_not_a_pass(shop, traces):
    assert replay(traces, "ticket", app=shop.handle, fork=Fork(step=7, message="x")).verdict == "unreplayable"


def test_a_fault_shows_that_the_application_sends_a_write_again(shop, traces):
    assert replay(traces, "ticket", app=shop.handle, faults={"order": "error"}).ending == "raised"
    run_tool = shop.run_tool

    def retrying(use):
        try:
            return run_tool(use)
        except TimeoutError:
            return run_tool(use)

    shop.run_tool = retrying
    result = replay(traces, "ticket", app=shop.handle, faults={"refund": "timeout"})
    assert (result.verdict, changes(result), shop.ran) == ("diverged", [("added", "refund", False)], [])
    assert [finding.partition(":")[0] for finding in result.findings_appeared].count("duplicate_write") == 1


@pytest.mark.parametrize(("fault", "error"), [("timeout", "APITimeoutError"), ("error", "InternalServerError")])
def test_a_fault_in_the_model_outlasts_the_sdks_retries(shop, traces, fault, error):
    result = replay(traces, "ticket", app=shop.handle, faults={"model#2": fault})
    assert result.cause == f"the application raised {error}"


def test_guards_report_what_they_would_have_stopped(traces):
    Shop([LOOK, REFUND, REFUND, "Done."]).record()
    result = replay(traces, "ticket", guards=True)
    assert (result.verdict, changes(result)) == ("diverged", [("dropped", "refund", False)])
    assert result.stopped == ['step 3: refund {"amount":25,"order_id":"1042"}: a repeat of a write that was done']
    assert "duplicate_write" in [finding.partition(":")[0] for finding in result.findings_gone]


def test_guards_leave_a_sound_run_alone(shop, traces):
    assert replay(traces, "ticket", guards=True).verdict == "same"


@pytest.mark.parametrize(
    "options", [{"faults": {"refund": "slow"}}, {"control": True}, {"fail_on": "never"}, {"live_tools": True}]
)
def test_bad_options_are_refused(shop, traces, options):
    with pytest.raises(ToolreelError):
        replay(traces, "ticket", **options)


def test_guards_would_have_ended_a_loop(traces):
    Shop([LOOK] * 8 + ["Done."]).record()
    assert replay(traces, "ticket", guards=True).stopped == [
        "step 6: the model call: past the default of 5 steps a turn"
    ]


def test_a_replay_is_not_taken_for_a_repeat_of_its_own_recording(traces):
    shop = Shop()
    shop.definitions[0]["input_schema"] = {"type": "object", "properties": {"order_id": {"type": "string"}}}

    @toolreel.entrypoint(run_id="ticket", tags={"customer": "customer"})
    def handle(ticket, customer):
        return shop.loop("Refund order 1042.")

    handle("tagged", "c-41")
    shop.system = "You help clients."
    result = replay(traces, "tagged", app=handle, keep_going=True)
    assert (result.verdict, result.findings_appeared, result.findings_gone) == ("diverged", [], [])


def test_a_finding_in_what_the_model_says_can_appear(traces):
    shop = Shop([REFUND, "I have refunded your order."]).record()
    shop.run_tool = lambda use: {"type": "tool_result", "tool_use_id": use.id, "content": "No.", "is_error": True}
    result = replay(traces, "ticket", app=shop.handle, keep_going=True)
    assert [finding.partition(":")[0] for finding in result.findings_appeared] == ["claimed_without_call"]
