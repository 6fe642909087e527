import gzip
import json
import os
from pathlib import Path

import anthropic
import httpx2
import pytest

from toolreel.testing import ScriptedModel, ToolCall, call

QUESTION = {"role": "user", "content": "Hello"}


def uses(*ids):
    return {"role": "assistant", "content": [call("search", query=name) | {"id": name} for name in ids]}


def results(*ids, **fields):
    blocks = [{"type": "tool_result", "tool_use_id": name, "content": f"{name} ok", **fields} for name in ids]
    return {"role": "user", "content": blocks}


def send(model, messages, **options):
    return model.client().messages.create(model="m", max_tokens=100, messages=messages, **options)


def request_for(messages, **options):
    seen = []
    send(ScriptedModel(lambda request: seen.append(request) or "Fine."), messages, **options)
    return seen[0]


def test_calls_are_those_since_the_latest_user_text():
    again = {"role": "user", "content": [{"type": "text", "text": "Again"}]}
    request = request_for([QUESTION, uses("a"), results("a"), again, uses("b", "c"), results("c", "b")])
    assert request.user_text == "Again"
    assert request.calls == (ToolCall("search", {"query": "b"}, "b ok"), ToolCall("search", {"query": "c"}, "c ok"))


def test_system_text_is_gathered_from_blocks_and_messages():
    messages = [QUESTION, {"role": "system", "content": "Be kind."}]
    assert request_for(messages, system=[{"type": "text", "text": "Be brief."}]).system == "Be brief.\nBe kind."


def test_a_running_call_takes_its_last_result():
    last = results("a", status="failed", content=[{"type": "text", "text": "gave up"}])
    waiting = {"role": "assistant", "content": "Waiting."}
    request = request_for([QUESTION, uses("a"), results("a", status="running"), waiting, last])
    assert request.calls == (ToolCall("search", {"query": "a"}, "gave up", is_error=True),)


@pytest.mark.parametrize(
    ("history", "explanation"),
    [
        ([uses("a")], r"messages\.1: .* without `tool_result` .*: a\."),
        ([uses("a", "b"), results("a")], r"messages\.1: .* without `tool_result` .*: b\."),
        ([uses("a"), QUESTION, results("a")], "without `tool_result`"),
        ([uses("a"), results("a", "a")], "a has several"),
        ([uses("a"), results("a", "b")], r"messages\.2: unexpected .*: b\."),
        ([uses("a"), results("a"), uses("b"), results("b", "a")], r"messages\.4: unexpected .*: a\."),
    ],
)
def test_broken_pairing_is_refused_unless_the_check_is_off(history, explanation):
    model = ScriptedModel(["Fine."])
    with pytest.raises(anthropic.BadRequestError, match=explanation):
        send(model, [QUESTION, *history])
    assert send(model, [QUESTION]).content[0].text == "Fine."

    lenient = ScriptedModel(lambda request: "Anyway.", check_pairing=False)
    assert send(lenient, [QUESTION, *history]).content[0].text == "Anyway."


@pytest.mark.skipif("TOOLREEL_CORPUS" not in os.environ, reason="TOOLREEL_CORPUS is not set")
@pytest.mark.parametrize("api", ["anthropic", "openai-chat", "openai-responses"])
def test_requests_that_the_real_api_accepted_are_accepted(api):
    with gzip.open(Path(os.environ["TOOLREEL_CORPUS"], "api", f"{api}.jsonl.gz")) as lines:
        exchanges = [exchange for exchange in map(json.loads, lines) if exchange["status"] == 200]
    client = httpx2.Client(transport=ScriptedModel(lambda request: "Fine.").transport)
    responses = [
        client.post(f"https://scripted.invalid{exchange['path']}", json=exchange["request"])
        for exchange in exchanges
        if not exchange["request"].keys() & {"previous_response_id", "conversation"}  # history on the real server
    ]
    assert len(responses) > 200
    assert [response.text for response in responses if response.is_error] == []
