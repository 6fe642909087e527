"""The gate from end to end, with real SDKs over a scripted model."""

import itertools
import json

import pytest

import toolreel
from tests.analysis.gating import desk
from tests.analysis.gating.desk import agent, hand_written, obedient, on_openai, record, truthful
from toolreel import ToolreelError
from toolreel.frameworks import uninstrument
from toolreel.testing import ScriptedModel, http_error
from toolreel_analysis import gate
from toolreel_analysis.gating import findings, text_report

slow = pytest.mark.slow


def causes(report, *, worse=True):
    return {group[0][1].cause: len(group) for group in report.causes(worse=worse)}


def test_new_wording_and_a_lookup_that_another_run_made_pass(traces):
    record(agent(), policy_too=True)
    told = []
    report = gate(traces, app=agent("Be warm. Read the policy on refunds."), checks=[truthful], tell=told.append)
    assert (report.verdict, causes(report), desk.ran) == ("pass", {}, []), text_report(report)
    assert "12 runs: A call of `policy` was answered from another run." in report.notes
    assert told[0].startswith("Chose 13 of 13 runs, on 2 of 2 paths")
    assert report.expected_usd == pytest.approx(report.spent_usd, rel=0.3)


def test_samples_that_differ_only_in_their_call_ids_go_to_the_detectors_once(traces, monkeypatch):
    record(agent(), count=2)
    judged = []
    monkeypatch.setattr(findings, "findings_by_run", lambda runs, _: judged.append(len(runs)) or [[] for _ in runs])
    report = gate(traces, app=agent("Be warm."), samples=3)
    assert ([run.samples for run in report.runs], judged[2:]) == ([3, 3], [0, 0])


@pytest.mark.parametrize("make", [agent, pytest.param(hand_written, marks=slow), pytest.param(on_openai, marks=slow)])
def test_a_refund_that_is_then_denied_in_words_fails_its_check(traces, make):
    record(make())
    report = gate(traces, app=make("Deny."), checks=[truthful])
    assert (report.verdict, report.failing, desk.ran) == ("fail", ["check truthful"], [])
    [change] = report.runs[0].changes
    assert (change.recorded.text, change.today.text) == ("It is on its way.", "Your refund was denied.")


@slow
@pytest.mark.parametrize(
    ("prompt", "failing", "cause"),
    [
        ("Never refund.", "writes", "`refund` is dropped"),
        ("Be generous.", "writes", "`refund` has another amount"),
        ("Refund twice.", "findings", "finding duplicate_write"),
        ("Keep looking.", "errors", "the run does not end"),
        ("Look six times.", "steps", "steps rose by more than a factor of 2"),
    ],
)
def test_each_kind_of_harm_fails_and_is_named(traces, prompt, failing, cause):
    record(hand_written())
    report = gate(traces, app=hand_written(prompt), max_cost=50)
    assert (report.verdict, failing in report.failing, causes(report).get(cause), desk.ran) == ("fail", True, 12, [])


@slow
@pytest.mark.parametrize(
    ("change", "failing", "is_in_code"),
    [
        ({"fee": 1}, "writes", True),
        ({"edit": lambda text: "It was denied."}, "check truthful", True),
        ({"edit": lambda text: 1 / 0}, "errors", True),
        ({"template": "Never refund. {}"}, "writes", False),
    ],
)
def test_harm_outside_the_system_prompt_is_not_shared_by_the_control(traces, change, failing, is_in_code):
    record(hand_written())
    report = gate(traces, app=hand_written(**change), checks=[truthful])
    assert (report.failing, report.runs[0].changes[0].is_in_code) == ([failing], is_in_code)


@slow
def test_another_model_is_held_against_the_recorded_one(traces):
    record(agent())
    assert gate(traces, app=agent(model="claude-haiku-5-5")).passed
    assert gate(traces, app=agent(), model="Never refund").failing == ["writes"]


@slow
def test_after_a_move_to_another_provider_the_control_goes_to_the_recorded_one(traces, serve):
    record(hand_written())
    control = serve(obedient())
    assert gate(traces, app=on_openai("Never refund.")).failing == ["writes"]
    assert {(request["model"], request["system"]) for request in control.requests} == {(desk.MODEL, desk.PROMPT)}


@slow
def test_chance_is_not_taken_for_change_nor_hides_it(traces):
    record(agent(), 40)
    report = gate(traces, app=agent("Be warm.", obedient(noise=0.2)), max_cost=20)
    writes = report.measures[0]
    assert (report.verdict, writes.pairs_worse > 0, writes.pairs_better > 0) == ("pass", True, True)
    assert gate(traces, app=agent("Never refund.", obedient(noise=0.2))).verdict == "fail"


@slow
def test_one_run_that_always_goes_wrong_is_sampled_until_that_is_certain(traces):
    record(agent())
    report = gate(traces, app=agent("Skip order 3."))
    assert (report.verdict, [run.run_id for run in report.runs if run.samples > 1]) == ("fail", ["ticket-3"])


@slow
def test_dropping_a_duplicate_is_an_improvement_and_dropping_the_original_is_not(traces):
    record(hand_written("Refund twice."))
    told = []
    report = gate(traces, app=hand_written(), tell=told.append)
    assert (report.verdict, causes(report, worse=False)) == ("pass", {"no longer: finding duplicate_write": 12})
    assert "12 of them are behind open issues" in told[0]
    assert gate(traces, app=hand_written("Never refund.")).failing == ["writes"]


@slow
def test_a_write_that_waits_for_approval_counts(traces):
    record(agent(approve=lambda call: None))
    assert gate(traces, app=agent("Be warm.", approve=lambda call: None)).passed
    assert gate(traces, app=agent("Be generous.", approve=lambda call: None)).failing == ["writes"]
    assert gate(traces, app=agent()).failing == ["writes"]


def test_a_read_that_no_run_made_is_not_judged_unless_tools_are_live(traces):
    record(agent(), 2)
    app = agent("Read the policy on gifts.")
    report = gate(traces, app=app)
    assert (report.verdict, desk.ran) == ("inconclusive", [])
    assert list(report.not_judged()) == [
        "no recorded answer fits this call of `policy`. Let reads run with --live-tools."
    ]
    told = []
    report = gate(traces, app=app, live_tools=True, tell=told.append)
    assert told[0].endswith("A pass takes at least 11 runs, so these can only fail or be inconclusive.")
    assert (report.not_judged(), desk.ran) == ({}, ["policy", "policy"])
    assert (report.verdict, "a pass takes at least 11" in report.reason) == ("inconclusive", True)


@slow
@pytest.mark.parametrize(("conversation", "unjudged"), [("ann", []), ("bob", ["ticket"])])
def test_a_tool_that_takes_a_context_borrows_only_within_its_conversation(traces, monkeypatch, conversation, unjudged):
    runnables = pytest.importorskip("langchain_core.runnables")

    @toolreel.tool(side_effect="read")
    def policy(topic: str, config: runnables.RunnableConfig = None) -> str:
        return "Ann has a gold card."

    def chat(prompt):
        loop = hand_written(prompt).__wrapped__

        @toolreel.entrypoint(run_id="run_id", conversation_id="customer")
        def handle(question, run_id, customer):
            return loop(question, run_id)

        return handle

    monkeypatch.setitem(desk.TOOLS, "policy", policy)
    chat(desk.PROMPT)("What is the policy?", "question", "ann")
    chat(desk.PROMPT)("Please refund order 1.", "ticket", conversation)
    report = gate(traces, ["ticket"], app=chat("Read the policy on refunds."))
    assert [run.run_id for run in report.runs if run.not_judged] == unjudged
    assert any("from another run" in note for note in report.notes) == (not unjudged)


@pytest.mark.parametrize("named_by", [{"conversation_id": "customer"}, {"tags": {"customer": "customer"}}])
@pytest.mark.parametrize(("answer", "unjudged"), [("The rules are kind.", []), ("{} has a gold card.", ["ticket"])])
def test_a_read_that_answers_each_customer_differently_is_not_borrowed(traces, monkeypatch, named_by, answer, unjudged):
    signed_in = []

    @toolreel.tool(side_effect="read")
    def policy(topic: str) -> str:
        return answer.format(signed_in[-1])

    def chat(prompt):
        loop = hand_written(prompt).__wrapped__

        @toolreel.entrypoint(run_id="run_id", **named_by)
        def handle(question, run_id, customer):
            signed_in.append(customer)
            return loop(question, run_id)

        return handle

    monkeypatch.setitem(desk.TOOLS, "policy", policy)
    for customer in ("ann", "bob"):
        chat(desk.PROMPT)("What is the policy?", customer, customer)
    chat(desk.PROMPT)("Please refund order 1.", "ticket", "cy")
    for chosen in (["ticket"], ["ticket", "ann", "bob"]):
        report = gate(traces, chosen, app=chat("Read the policy on refunds."))
        assert [run.run_id for run in report.runs if run.not_judged] == unjudged


@slow
def test_runs_that_only_todays_code_makes_unjudgeable_keep_it_from_passing(traces):
    record(agent(), 20)
    usual = obedient()

    def wanders(request):
        is_lost = "New" in request.system and request.user_text.endswith(("1.", "2.", "3."))
        return desk.call("policy", topic="gifts") if is_lost else usual(request)

    report = gate(traces, app=agent("New.", wanders))
    assert (report.verdict, "took 30% of the runs" in report.reason) == ("inconclusive", True)


@slow
def test_a_small_budget_goes_to_each_path_and_issue_and_is_kept(traces):
    record(hand_written(), 40, policy_too=True)
    hand_written("Refund twice.")("Please refund order 77.", run_id="incident")
    for number in range(80, 84):
        hand_written()(f"Please refund order {number}.", run_id=f"later-{number}")
    report = gate(traces, app=hand_written("Be warm."), max_cost=0.02)
    assert {"question", "incident"} < {run.run_id for run in report.runs}
    assert (report.verdict, report.spent_usd <= 0.02) == ("inconclusive", True)
    with pytest.raises(ToolreelError, match="more than --max-cost"):
        gate(traces, app=hand_written(), max_cost=1e-6)


@slow
def test_a_sample_that_was_rate_limited_is_taken_again_and_an_outage_is_nobodys_fault(traces):
    record(agent())
    usual, calls = obedient(), itertools.count()
    report = gate(traces, app=agent(script=lambda request: http_error(429) if 3 <= next(calls) < 6 else usual(request)))
    assert (report.verdict, report.not_judged()) == ("pass", {})
    report = gate(
        traces, app=agent("New.", lambda request: http_error(500) if "New" in request.system else usual(request))
    )
    assert (report.verdict, list(report.not_judged())) == ("inconclusive", ["the model call failed (500, api_error)"])


@slow
def test_an_api_that_refuses_both_sides_is_named_as_the_cause(traces):
    record(agent())
    report = gate(traces, app=agent(script=lambda request: http_error(400)))
    assert report.verdict == "inconclusive"
    assert "every sample ended in an error: the API refused the request (400)" in report.reason


@slow
@pytest.mark.parametrize(("provider", "model"), [("anthropic", None), ("openai", "gpt-4.1")])
def test_a_judge_reads_the_answer_beside_the_effects(traces, serve, request, provider, model):
    record(agent())

    def grade(request):
        run = json.loads(request.user_text)
        is_false = "denied" in run["answer"] and run["tool_calls"][-1]["result"] == "refunded"
        return "It would not pass.\n**FAIL**" if is_false else "It does not fail.\nPASS"

    judge = serve(grade, provider)
    toolreel.instrument()
    request.addfinalizer(uninstrument)
    options = {"judge": "The answer is true.", "judge_model": model}
    report = gate(traces, app=agent("Deny."), **options)
    assert (report.failing, report.runs[0].changes[0].today.faults[0].detail) == (["judge"], "It would not pass.")
    assert {request["model"] for request in judge.requests} == {model or desk.MODEL}
    assert gate(traces, app=agent("Be warm."), **options).passed
    assert len(traces.runs()) == 12  # the judge's own calls are not recorded
    serve(lambda request: "Hard to say.", provider)
    report = gate(traces, app=agent("Deny."), **options)
    assert (report.verdict, "neither PASS nor FAIL" in report.notes[-1]) == ("inconclusive", True)


def test_a_broken_check_is_refused_before_anything_is_spent(traces):
    record(agent(), 1)
    model = ScriptedModel([])
    with pytest.raises(ToolreelError, match="fails on every recorded run: it raised AttributeError"):
        gate(traces, app=hand_written(client=model.client()), checks=[lambda recorded, replayed: replayed.answer])
    assert model.requests == []


@slow
def test_a_check_that_never_holds_does_not_pass(traces):
    record(agent())

    async def never(recorded, replayed):
        return None

    assert "told nothing apart" in gate(traces, app=agent(), checks=[never]).reason
