import asyncio
import json

import openai
import pytest

from toolreel.testing import ScriptedModel, ToolCall, call, http_error, reply

QUESTION = {"role": "user", "content": "Where is 1042?"}
CHAT = {"model": "gpt-5", "messages": [QUESTION]}
RESPONSES = {"model": "gpt-5", "input": QUESTION["content"]}
FUNCTION = {"name": "search_orders", "parameters": {"type": "object"}, "strict": False}
TURN = reply(
    {"type": "thinking", "thinking": "Look it up.", "signature": "c2lnbmVk"},
    "Let me look. 请稍等",
    call("search_orders", query="1042"),
    call("ping"),
    usage={"input_tokens": 10, "cache_read_input_tokens": 100, "output_tokens": 5},
)
CALLS = [("search_orders", {"query": "1042"}), ("ping", {})]
STRICT = {"_strict_response_validation": True}


def assert_is_the_completion(completion):
    [choice], usage = completion.choices, completion.usage
    assert (choice.message.content, choice.finish_reason) == ("Let me look. 请稍等", "tool_calls")
    assert [(c.function.name, json.loads(c.function.arguments)) for c in choice.message.tool_calls] == CALLS
    assert (usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens, usage.total_tokens) == (110, 100, 115)


def assert_is_the_response(response):
    reasoning, _, *calls = response.output
    assert (response.output_text, response.status) == ("Let me look. 请稍等", "completed")
    assert reasoning.summary[0].text == "Look it up."
    assert [(c.name, json.loads(c.arguments)) for c in calls] == CALLS
    assert (response.usage.input_tokens, response.usage.total_tokens) == (110, 115)


def test_sync_calls_give_the_reply():
    client = ScriptedModel([TURN] * 4).openai_client(**STRICT)
    assert_is_the_completion(client.chat.completions.create(**CHAT))
    with client.chat.completions.stream(**CHAT, stream_options={"include_usage": True}) as stream:
        assert_is_the_completion(stream.get_final_completion())
    assert_is_the_response(client.responses.create(**RESPONSES))
    with client.responses.stream(**RESPONSES) as stream:
        assert_is_the_response(stream.get_final_response())


def test_async_calls_give_the_reply():
    client = ScriptedModel([TURN] * 4).async_openai_client(**STRICT)

    async def main():
        assert_is_the_completion(await client.chat.completions.create(**CHAT))
        async with client.chat.completions.stream(**CHAT, stream_options={"include_usage": True}) as stream:
            assert_is_the_completion(await stream.get_final_completion())
        assert_is_the_response(await client.responses.create(**RESPONSES))
        async with client.responses.stream(**RESPONSES) as stream:
            assert_is_the_response(await stream.get_final_response())

    asyncio.run(main())


def test_a_chat_stream_has_usage_only_when_asked():
    chunks = list(ScriptedModel([TURN]).openai_client().chat.completions.create(**CHAT, stream=True))
    assert len(chunks) > 8
    assert {chunk.usage for chunk in chunks} == {None}


def test_response_deltas_add_up():
    events = list(ScriptedModel([TURN]).openai_client().responses.create(**RESPONSES, stream=True))
    text = [event.delta for event in events if event.type == "response.output_text.delta"]
    arguments = [event.delta for event in events if event.type == "response.function_call_arguments.delta"]
    assert min(len(text), len(arguments)) > 3
    assert ("".join(text), "".join(arguments)) == ("Let me look. 请稍等", '{"query": "1042"}{}')
    assert [event.sequence_number for event in events] == list(range(len(events)))


def test_max_tokens_is_said_in_each_apis_words():
    client = ScriptedModel([reply("Cut o", stop_reason="max_tokens")] * 2).openai_client(**STRICT)
    assert client.chat.completions.create(**CHAT).choices[0].finish_reason == "length"
    assert client.responses.create(**RESPONSES).incomplete_details.reason == "max_output_tokens"


def test_errors_are_retried_and_then_raised():
    model = ScriptedModel([http_error(500), http_error(429, "Slow down")])
    with pytest.raises(openai.RateLimitError) as raised:
        model.openai_client(max_retries=1).chat.completions.create(**CHAT)
    assert raised.value.body["message"] == "Slow down"


def answer_in_chat(client):
    ask = {"model": "gpt-5", "tools": [{"type": "function", "function": FUNCTION}]}
    messages = [{"role": "system", "content": "Be brief."}, QUESTION]
    said = client.chat.completions.create(**ask, messages=messages).choices[0].message
    results = [{"role": "tool", "tool_call_id": c.id, "content": f"{c.function.name} ok"} for c in said.tool_calls]
    client.chat.completions.create(**ask, messages=[*messages, said, *results])


def answer_in_responses(client, *, held=False):
    ask = {"model": "gpt-5", "instructions": "Be brief.", "tools": [{"type": "function", **FUNCTION}]}
    first = client.responses.create(**ask, input=[QUESTION])
    results = [
        {"type": "function_call_output", "call_id": c.call_id, "output": f"{c.name} ok"} for c in first.output[2:]
    ]
    if held:
        client.responses.create(**ask, input=results, previous_response_id=first.id)
    else:
        client.responses.create(**ask, input=[QUESTION, *first.output, *results])


def answer_in_held_responses(client):
    answer_in_responses(client, held=True)


@pytest.mark.parametrize("converse", [answer_in_chat, answer_in_responses, answer_in_held_responses])
def test_a_request_reads_the_same_in_every_api(converse):
    seen = []
    converse(ScriptedModel(lambda request: seen.append(request) or TURN).openai_client())
    request = seen[-1]
    assert (request.system, request.tools, request.user_text) == ("Be brief.", ("search_orders",), "Where is 1042?")
    assert request.calls == tuple(ToolCall(name, arguments, f"{name} ok") for name, arguments in CALLS)


def test_an_unanswered_call_is_refused():
    client = ScriptedModel([TURN, TURN]).openai_client()
    said = client.chat.completions.create(**CHAT).choices[0].message
    with pytest.raises(openai.BadRequestError, match=said.tool_calls[0].id):
        client.chat.completions.create(model="gpt-5", messages=[QUESTION, said, QUESTION])
    first = client.responses.create(**RESPONSES)
    with pytest.raises(openai.BadRequestError, match=first.output[-1].call_id):
        client.responses.create(**RESPONSES, previous_response_id=first.id)


def test_a_response_that_was_not_stored_cannot_be_continued():
    client = ScriptedModel(["One.", "Two."]).openai_client()
    first = client.responses.create(**RESPONSES, store=False)
    with pytest.raises(openai.NotFoundError, match=first.id):
        client.responses.create(**RESPONSES, previous_response_id=first.id)
