import asyncio
import contextvars
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import toolreel
from toolreel import faults


@toolreel.tool(side_effect="read")
def look(at):
    return at


def calls_by_run(traces):
    return sorted(traces.tool_calls().select("run_id", "result").rows())


def test_threads_and_pools_belong_to_the_run_that_gave_them_work(traces):
    with ThreadPoolExecutor(1) as pool:
        for name in "ab":
            with toolreel.run("job", run_id=name):
                pool.submit(look, f"pool {name}").result()
                thread = threading.Thread(target=look, args=[f"thread {name}"])
                thread.start()
                thread.join()
    assert calls_by_run(traces) == [("a", "pool a"), ("a", "thread a"), ("b", "pool b"), ("b", "thread b")]


def test_concurrent_tasks_keep_their_own_runs(traces):
    @toolreel.entrypoint(run_id="name")
    async def job(name):
        await asyncio.sleep(0)
        await asyncio.gather(asyncio.to_thread(look, name))

    async def both():
        await asyncio.gather(job("a"), job("b"))

    asyncio.run(both())
    assert calls_by_run(traces) == [("a", "a"), ("b", "b")]


def test_a_run_inside_a_tool_nests_under_it(traces):
    @toolreel.tool(side_effect="read")
    def delegate():
        with toolreel.run("inner", tags={"depth": 2}):
            return look("x")

    with toolreel.run("outer", run_id="r", conversation_id="c", tags={"customer": "c-41"}):
        delegate()
    outer, tool, inner, leaf = traces.run("r").spans
    assert [it.parent_id for it in (tool, inner, leaf)] == [it.span_id for it in (outer, tool, inner)]
    assert (inner.parent_run_id, leaf.conversation_id, leaf.trace_id) == ("r", "c", outer.trace_id)
    assert json.loads(inner.tags) == {"customer": "c-41", "depth": "2"}


def test_an_entrypoint_records_its_arguments_and_what_it_returned(traces):
    @toolreel.entrypoint(run_id="ticket", tags={"user": lambda given: given["request"]["user"]}, exclude=["request"])
    def handle(ticket, request):
        return {"ticket": ticket}

    handle("t-1", request={"user": "ann"})
    [span] = traces.run("t-1").spans
    assert (span.arguments, span.result, span.tags) == ('{"ticket":"t-1"}', '{"ticket": "t-1"}', '{"user":"ann"}')


def test_a_failing_run_says_why(traces):
    with pytest.raises(KeyError), toolreel.run("job", run_id="r"):
        raise KeyError("order")
    [span] = traces.run("r").spans
    assert (span.outcome, span.error_code) == ("error", "KeyError")


def test_a_generators_run_does_not_leak_into_its_consumer(traces):
    @toolreel.entrypoint(run_id=lambda _: "r")
    async def answer():
        yield look("in")
        yield look("side")

    async def consume():
        return [look(f"got {piece}") async for piece in answer()]

    asyncio.run(consume())
    assert [span.result for span in traces.run("r").spans] == ["inside", "in", "side"]


def test_a_retried_run_id_is_one_run_in_order(traces):
    for attempt in "12":
        with toolreel.run("job", run_id="r"):
            look(attempt + "a")
            look(attempt + "b")
    assert traces.runs().select("attempts", "tool_calls").rows() == [(2, 4)]
    assert traces.tool_calls()["result"].to_list() == ["1a", "1b", "2a", "2b"]


def test_configuring_the_same_store_again_leaves_open_runs_whole(store, traces):
    with toolreel.run("job"):
        toolreel.configure(store=store)
    assert traces.runs().select("status", "attempts").rows() == [("ok", 1)]


def test_a_value_fetched_for_another_is_not_kept(traces):
    with toolreel.run("job", run_id="r"):
        toolreel.recorded("row", lambda: toolreel.recorded("id", lambda: 1))
        toolreel.recorded("id", lambda: 2)
    assert [(span.name, span.result) for span in traces.run("r").own("value")] == [("row", "1"), ("id", "2")]


def test_a_recorded_value_is_kept_with_its_run(traces):
    with toolreel.run("job", run_id="r"):
        assert toolreel.recorded("plan", lambda: {"tier": 2}, key="ann") == {"tier": 2}
    [span] = traces.run("r").own("value")
    assert (span.name, span.arguments, span.result) == ("plan", '"ann"', '{"tier": 2}')


TURN = """
import json, sys, toolreel
from toolreel.testing import ScriptedModel, call
messages = [*json.load(sys.stdin), {"role": "user", "content": "question " + sys.argv[1]}]
client = toolreel.instrument(ScriptedModel([call("look", at=sys.argv[1]), "answer " + sys.argv[1]]).client())
with toolreel.run("chat", conversation_id="chat-9"):
    for _ in range(2):
        [block] = client.messages.create(model="m", max_tokens=9, messages=messages).to_dict()["content"]
        messages.append({"role": "assistant", "content": [block]})
        if "id" in block:
            result = {"type": "tool_result", "tool_use_id": block["id"], "content": "seen"}
            messages.append({"role": "user", "content": [result]})
json.dump(messages, sys.stdout)
"""


def test_three_turns_in_three_processes_read_as_one_conversation(traces):
    history = "[]"
    for turn in "123":
        history = subprocess.check_output([sys.executable, "-c", TURN, turn], input=history, text=True)
    said = traces.sql("SELECT text FROM messages WHERE conversation_id = 'chat-9' AND text NOT NULL ORDER BY seq")
    assert said["text"].to_list() == [text for turn in "123" for text in (f"question {turn}", "seen", f"answer {turn}")]
    assert traces.runs()["tool_calls"].to_list() == [1, 1, 1]


def test_an_entrypoints_password_is_kept_out_of_its_calls(traces):
    @toolreel.entrypoint
    def sign_in(password):
        look(f"try {password}")

    sign_in("tulips")
    assert traces.tool_calls()["result"].item().startswith("try [redacted:secret:")


def test_a_tag_that_cannot_be_computed_is_left_out(traces, monkeypatch):
    monkeypatch.setattr(faults, "strict", False)
    handle = toolreel.entrypoint(tags={"plan": lambda given: given["user"].plan, "user": "user"})(lambda user: "done")
    assert handle("ann") == "done"
    assert traces.runs()["tags"].item() == '{"user":"ann"}'


def test_a_generator_still_takes_what_is_sent_or_thrown():
    @toolreel.entrypoint
    def chat():
        try:
            yield (yield "name?")
        except KeyError:
            return "caught"

    @toolreel.entrypoint
    async def chat_async():
        try:
            yield (yield "name?")
        except KeyError:
            yield "caught"

    async def talk(turns):
        return [await anext(turns), await turns.asend("ann"), await turns.athrow(KeyError()), await anext(turns, None)]

    turns = chat()
    assert [next(turns), turns.send("ann")] == ["name?", "ann"]
    with pytest.raises(StopIteration, match="caught"):
        turns.throw(KeyError())
    assert asyncio.run(talk(chat_async())) == ["name?", "ann", "caught", None]


def test_a_run_inside_a_generator_goes_on_after_a_yield(traces):
    @toolreel.entrypoint
    def stream():
        with toolreel.run("inner", run_id="inner"):
            yield "first"
            look("later")

    list(stream())
    assert calls_by_run(traces) == [("inner", "later")]


def test_closing_an_abandoned_generator_leaves_the_current_run_alone(traces):
    def stream():
        with toolreel.run("left"):
            yield

    contextvars.copy_context().run(next, left := stream())
    with toolreel.run("job", run_id="current"):
        left.close()
        look("after")
    assert calls_by_run(traces) == [("current", "after")]


class Unbound:
    """A web framework's proxy, outside its request."""

    @property
    def __class__(self):
        raise RuntimeError("working outside of a request")


class Closed(dict):
    def values(self):
        raise RuntimeError("the cursor is closed")


@pytest.mark.parametrize(
    "make", [Unbound, lambda: [Unbound()], lambda: Closed(a=1, b=b"")], ids=["proxy", "in", "dict"]
)
def test_a_value_that_resists_inspection_is_recorded_and_passes_through(traces, make):
    value = make()
    assert toolreel.entrypoint(lambda given: look(given))(value) is value  # noqa: PLW0108 (it is the entrypoint)
    assert traces.runs()["status"].to_list() == traces.tool_calls()["outcome"].to_list() == ["ok"]
