import itertools
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx2
import pytest

from toolreel.testing import ScriptedModel, call, http_error


def ask(client, text="Hello"):
    return client.messages.create(model="m", max_tokens=100, messages=[{"role": "user", "content": text}])


def test_turns_are_played_in_order_and_requests_are_kept():
    model = ScriptedModel([call("a"), ["Both.", call("a"), call("b", x=1)], "Done."])
    replies = [ask(model.client(), text) for text in "123"]
    assert [[block.type for block in r.content] for r in replies] == [
        ["tool_use"],
        ["text", "tool_use", "tool_use"],
        ["text"],
    ]
    assert [r.stop_reason for r in replies] == ["tool_use", "tool_use", "end_turn"]
    assert [body["messages"][0]["content"] for body in model.requests] == ["1", "2", "3"]


def test_requests_need_not_be_kept():
    model = ScriptedModel(["Hi."], keep_requests=False)
    assert ask(model.client()).content[0].text == "Hi."
    assert model.requests == []


def test_usage_grows_with_size():
    client = ScriptedModel(lambda request: request.user_text).client()
    short, long = ask(client).usage, ask(client, "word " * 800).usage
    assert 900 < long.input_tokens - short.input_tokens < 1100
    assert 900 < long.output_tokens - short.output_tokens < 1100


def test_an_http_error_is_retried_by_the_sdk():
    model = ScriptedModel([http_error(529), http_error(429), "Back."])
    assert ask(model.client()).content[0].text == "Back."
    assert len(model.requests) == 3


def test_an_http_error_has_the_apis_shape():
    with pytest.raises(anthropic.APIStatusError) as raised:
        ask(ScriptedModel([http_error(529)]).client(max_retries=0))
    assert raised.value.body["error"] == {"type": "overloaded_error", "message": "Overloaded"}
    assert raised.value.response.headers["retry-after-ms"] == "1"


def test_an_exception_is_raised_by_the_transport():
    with pytest.raises(anthropic.APITimeoutError):
        ask(ScriptedModel([httpx2.ReadTimeout("slow")]).client(max_retries=0))


@pytest.mark.parametrize(
    ("script", "explanation"),
    [([], "ran out after 0 turn"), ([42], "cannot say 42"), (lambda request: request.calls[0], "IndexError")],
)
def test_a_faulty_script_is_explained_and_not_retried(script, explanation):
    model = ScriptedModel(script)
    with pytest.raises(anthropic.BadRequestError, match=explanation):
        ask(model.client())
    assert len(model.requests) == 1


@pytest.mark.parametrize("turn", ["Hello.", call("a"), http_error(500)])
def test_a_lone_turn_is_not_a_script(turn):
    with pytest.raises(TypeError, match="in a list"):
        ScriptedModel(turn)


def test_an_http_error_needs_an_error_status():
    with pytest.raises(ValueError, match="not 200"):
        http_error(200)


def test_other_endpoints_are_not_found():
    with pytest.raises(anthropic.NotFoundError, match="GET /v1/models"):
        ScriptedModel([]).client().models.list()


def test_ids_are_fresh_and_owe_nothing_to_the_global_random_state():
    turn, ids, state = call("a"), set(), random.getstate()
    for _ in range(3):
        message = ask(ScriptedModel([turn]).client())
        ids |= {message.id, message.content[0].id}
    assert len(ids) == 6
    assert random.getstate() == state


def test_threads_each_get_a_different_turn():
    model = ScriptedModel(str(number) for number in itertools.count())
    client = model.client()
    with ThreadPoolExecutor(8) as pool:
        numbers = pool.map(lambda _: int(ask(client).content[0].text), range(100))
    assert sorted(numbers) == list(range(100))
    assert len(model.requests) == 100


def test_no_key_or_endpoint_comes_from_the_environment(monkeypatch):
    names = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL"]
    for name in [*names, "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "HTTPS_PROXY"]:
        monkeypatch.setenv(name, "https://from-the-environment.invalid")
    model = ScriptedModel(["One.", "Two."])
    responses = [
        model.client().messages.with_raw_response.create(model="m", max_tokens=1, messages=[]),
        model.openai_client().responses.with_raw_response.create(model="m", input="Hi"),
    ]
    for response in responses:
        assert response.http_request.url.host == "scripted.invalid"
        assert "environment" not in str(response.http_request.headers.raw)


def test_no_sdk_is_imported_until_a_client_is_asked_for():
    code = "import sys, toolreel.testing; print(sorted({'anthropic', 'openai'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
