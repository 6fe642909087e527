"""Clients as applications really set them up and leave them."""

import contextvars
import gc
import json
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx2
import openai
import pytest
import time_machine

import toolreel
from tests.support import MODEL, served, stored_text
from toolreel.testing import ScriptedModel, call
from toolreel_analysis import Traces, replay

HI = [{"role": "user", "content": "Hi"}]
ASK = {"model": MODEL, "max_tokens": 1000, "messages": HI}


def openai_over(http):
    return toolreel.instrument(openai.OpenAI(api_key="dummy", base_url="https://mock.invalid/v1", http_client=http))


def test_a_key_given_after_instrumenting_or_as_the_model_is_not_stored(store):
    client = toolreel.instrument(ScriptedModel(["Hello"]).client()).with_options(api_key="tenant-9f8e7d")
    client.messages.create(**ASK | {"model": "tenant-9f8e7d", "system": "Use tenant-9f8e7d"})
    assert "Hello" in stored_text(store)
    assert "9f8e7d" not in stored_text(store)


@pytest.mark.parametrize("header", [None, "authorization", "x-api-key"])
def test_a_key_that_is_set_on_the_client_later_or_in_its_headers_is_not_stored(store, header):
    key = f"tenant-4c3b2a-{header}"
    client = toolreel.instrument(ScriptedModel(["Hello"]).client(default_headers={header: key} if header else None))
    if header is None:
        client.api_key = key
    client.messages.create(**ASK, system=f"Use {key}")
    assert "Use [redacted:" in stored_text(store)
    assert "4c3b2a" not in stored_text(store)


@pytest.mark.new_sdk
@pytest.mark.parametrize("beta", [{}, {"Anthropic-Beta": "clients"}])
def test_the_clients_own_headers_go_out_as_they_would_unrecorded(traces, beta):
    sent, model = [], ScriptedModel(lambda _: "Hello")

    def serve(request):
        sent.append({name: value for name, value in request.headers.items() if name != "x-stainless-raw-response"})
        return model.transport.handle_request(request)

    for prepare in (lambda client: client, toolreel.instrument):
        headers = {"anthropic-workspace-id": "w-1", "x-own": "client's", "x-dropped": "1"} | beta
        http = httpx2.Client(transport=httpx2.MockTransport(serve))
        client = prepare(anthropic.Anthropic(api_key="dummy", default_headers=headers, http_client=http))
        client.beta.messages.create(**ASK, betas=["calls"], extra_headers={"x-dropped": anthropic.omit})
    assert sent[0] == sent[1]
    assert sent[1]["anthropic-workspace-id"] == "w-1"
    kept = json.loads(traces.model_calls()["attributes"].item())["request_headers"]
    assert kept == {"anthropic-beta": sent[0]["anthropic-beta"]}


@pytest.mark.new_sdk
def test_the_applications_middleware_still_sees_the_clients_headers(store):
    seen = []

    def look(request, call_next):
        seen.append(request.headers["x-own"])
        return call_next(request)

    client = ScriptedModel(["Hello"]).client(middleware=[look], default_headers={"x-own": "client's"})
    toolreel.instrument(client).messages.create(**ASK)
    assert seen == ["client's"]


def test_a_run_that_has_ended_is_not_kept_in_memory(store):
    client = toolreel.instrument(ScriptedModel(["Hello"]).client())

    def chat():
        with toolreel.run("job") as block:
            client.messages.create(**ASK)
        return weakref.ref(block.run)

    run = contextvars.Context().run(chat)
    gc.collect()
    assert run() is None


def test_a_stream_that_is_dropped_unread_is_partial(traces):
    client = toolreel.instrument(ScriptedModel(["Hello"]).client())
    with toolreel.run("job"):
        client.messages.create(**ASK, stream=True)
    gc.collect()
    assert traces.model_calls()["outcome"].to_list() == ["partial"]


def test_a_stream_that_is_unread_at_exit_is_partial(traces):
    program = f"""
import toolreel, toolreel.testing
stream = toolreel.instrument(toolreel.testing.ScriptedModel(["Hello"]).client()).messages.create(**{ASK}, stream=True)
"""
    assert subprocess.run([sys.executable, "-c", program], check=True, capture_output=True).stderr == b""
    assert traces.model_calls()["outcome"].to_list() == ["partial"]


def test_a_tool_that_ran_beside_a_plain_request_is_not_taken_for_its_tool_use(traces):
    @toolreel.tool(side_effect="read")
    def look(at):
        return at

    client = toolreel.instrument(ScriptedModel(lambda _: look("prefetch") and call("look", at="asked")).client())
    with toolreel.run("job"):
        client.messages.create(**ASK)
        look("asked")
    assert sorted(traces.tool_calls().select("result", "step").rows()) == [("asked", 1), ("prefetch", None)]


@pytest.mark.new_sdk
def test_other_traffic_on_a_shared_http_client_passes_unrecorded(traces):
    http = httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(201)))
    openai_over(http)
    assert http.post("https://survey.invalid/responses", data={"score": "5"}).status_code == 201
    assert traces.model_calls().is_empty()


@pytest.mark.parametrize("stream", [False, True])
def test_an_openai_client_on_the_older_httpx_records_and_replays(traces, stream):
    httpx = pytest.importorskip("httpx")
    model = ScriptedModel(["Hello"])

    def serve(request):
        answer = model.transport.handle_request(httpx2.Request("POST", str(request.url), content=request.content))
        return httpx.Response(200, headers=dict(answer.headers), content=iter([answer.read()]))

    client = openai_over(httpx.Client(transport=httpx.MockTransport(serve)))

    @toolreel.entrypoint(run_id=lambda _: "r")
    def greet():
        answer = client.chat.completions.create(model="gpt-4o", messages=HI, stream=stream)
        if stream:
            return "".join(choice.delta.content or "" for chunk in answer for choice in chunk.choices)
        return answer.choices[0].message.content

    assert greet() == "Hello"
    assert traces.model_calls()["outcome"].to_list() == ["ok"]
    assert replay(traces, "r", app=greet).verdict == "same"


@pytest.mark.new_sdk
def test_a_responses_stream_without_event_names_is_whole(traces):
    body = 'data: {"type":"response.completed","response":{"id":"r","status":"completed","output":[]}}\n\n'
    client = openai_over(
        httpx2.Client(transport=httpx2.MockTransport(lambda _: served(200, "text/event-stream", body)))
    )
    list(client.responses.create(model="gpt-4o", input="Hi", stream=True))
    assert traces.model_calls()["outcome"].to_list() == ["ok"]


def test_a_password_is_kept_out_of_every_call_of_the_reply_that_names_it(store):
    model = ScriptedModel([[call("note", text="it is tulips"), call("login", password="tulips")]])
    toolreel.instrument(model.client()).messages.create(**ASK)
    assert "it is [redacted:secret:" in stored_text(store)
    assert "tulips" not in stored_text(store)


def test_a_tool_on_another_thread_finds_the_call_that_asked_for_it(traces):
    look = toolreel.tool(side_effect="read", name="look")(lambda at: at)
    client = toolreel.instrument(ScriptedModel([call("look", at="a"), call("look", at="b")]).client())
    for _ in "ab":
        client.messages.create(**ASK)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(look, "ab"))
    assert traces.runs().select("model_calls", "tool_calls").rows() == [(1, 1), (1, 1)]
    assert traces.tool_calls()["source"].to_list() == ["wrapper", "wrapper"]


@pytest.mark.parametrize(("minutes", "source"), [(59, "pending"), (61, None)])
def test_a_tool_use_outside_any_run_is_given_up_after_an_hour(traces, minutes, source):
    client = toolreel.instrument(ScriptedModel([call("get_order", order_id="7"), "Hello"]).client())
    client.messages.create(**ASK)
    with time_machine.travel(time.time() + minutes * 60):
        client.messages.create(**ASK)
    assert traces.tool_calls().select("outcome", "outcome_source").rows() == [("unanswered", source)]


LAST_WORDS = """
import atexit, sys, toolreel

atexit.register(lambda: lookup())
toolreel.configure(store=sys.argv[1])
lookup = toolreel.tool(side_effect="read", name="lookup")(lambda: "found")
"""


def test_an_exit_handler_that_runs_after_ours_records_to_the_configured_store(tmp_path):
    subprocess.run([sys.executable, "-c", LAST_WORDS, tmp_path / "chosen"], check=True)
    assert Traces(tmp_path / "chosen").tool_calls()["result"].to_list() == ["found"]
