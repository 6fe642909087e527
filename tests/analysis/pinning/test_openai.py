import json

import pytest

import toolreel
from tests.analysis.pinning import shop
from toolreel.testing import ScriptedModel
from toolreel_analysis.pinning import pin_text
from toolreel_analysis.pinning.check import check
from toolreel_analysis.pinning.pin import parse_pin


def chat(client, messages):
    with client.chat.completions.stream(model="gpt-5", messages=messages) as stream:
        message = stream.get_final_completion().choices[0].message
    for use in message.tool_calls or ():
        function = {"name": use.function.name, "arguments": use.function.arguments}
        result = shop.find_customer(**json.loads(use.function.arguments))
        messages.append({"role": "assistant", "tool_calls": [{"id": use.id, "type": "function", "function": function}]})
        messages.append({"role": "tool", "tool_call_id": use.id, "content": json.dumps(result)})
    return message.content


def responses(client, messages):
    with client.responses.stream(model="gpt-5", input=messages) as stream:
        response = stream.get_final_response()
    for use in (item for item in response.output if item.type == "function_call"):
        result = shop.find_customer(**json.loads(use.arguments))
        messages.append({"type": "function_call", "call_id": use.call_id, "name": use.name, "arguments": use.arguments})
        messages.append({"type": "function_call_output", "call_id": use.call_id, "output": json.dumps(result)})
    return response.output_text


@pytest.mark.parametrize("turn", [chat, responses])
def test_a_streamed_run_is_pinned_without_personal_data_and_still_checks_the_code(traces, config, turn):
    client, prompt = toolreel.instrument(ScriptedModel([shop.LOOK_UP, shop.ANSWER]).openai_client()), "Be brief."

    @toolreel.entrypoint(run_id="ticket")
    def handle(text, ticket):
        messages = [{"role": "system", "content": prompt}, {"role": "user", "content": text}]
        return turn(client, messages) or turn(client, messages)

    handle(shop.QUESTION, "t-1")
    text = pin_text(traces.run("t-1"), config)
    assert [it for it in ("Ana", "Silva", "ana@", "example.com", "900123") if it in text] == []
    assert check(parse_pin(text), config, app=handle) is None
    prompt = "Be kind."
    assert "the system prompt changed" in check(parse_pin(text), config, app=handle)
