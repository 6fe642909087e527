"""OpenAI's Chat Completions API. It carries text and calls; other blocks are left out."""

import time
from collections.abc import Iterator

from toolreel.testing.apis import openai_shared as shared
from toolreel.testing.conversation import Conversation, split_system
from toolreel.testing.wire import Json, deltas

ID_PREFIX = "chatcmpl-"
CALL_ID_PREFIX = "call_"

_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "refusal": "content_filter",
}

error = shared.error


def previous_id(body: Json) -> str | None:
    return None


def is_held(body: Json) -> bool:
    return False


def read(body: Json, held: Conversation | None) -> Conversation:
    system, messages = split_system(None, (part for message in body["messages"] for part in _parts(message)))
    tools = tuple(tool[tool["type"]]["name"] for tool in body.get("tools") or () if tool["type"] in tool)
    return Conversation(system, tools, shared.merge(messages))


def response(message: Json, body: Json) -> Json:
    text = "".join(block["text"] for block in message["content"] if block["type"] == "text")
    calls = [_tool_call(block) for block in message["content"] if block["type"] == "tool_use"]
    said: Json = {"role": "assistant", "content": text if text or not calls else None, "refusal": None}
    if calls:
        said["tool_calls"] = calls
    finish_reason = _FINISH_REASONS.get(message["stop_reason"], message["stop_reason"])
    usage = message["usage"]
    return {
        "id": message["id"],
        "object": "chat.completion",
        "created": int(time.time()),
        "model": message["model"],
        "choices": [{"index": 0, "message": said, "finish_reason": finish_reason, "logprobs": None}],
        "usage": {
            "prompt_tokens": shared.input_tokens(usage),
            "prompt_tokens_details": {"cached_tokens": usage["cache_read_input_tokens"]},
            "completion_tokens": usage["output_tokens"],
            "total_tokens": shared.input_tokens(usage) + usage["output_tokens"],
        },
    }


def events(response: Json, body: Json) -> Iterator[Json]:
    chunk = {**response, "object": "chat.completion.chunk", "usage": None}
    [choice] = response["choices"]
    for delta in _deltas(choice["message"]):
        yield {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if (body.get("stream_options") or {}).get("include_usage"):
        yield {**chunk, "choices": [], "usage": response["usage"]}


def _parts(message: Json) -> Iterator[Json]:
    if message["role"] == "tool":
        yield shared.result_message(message["tool_call_id"], message["content"])
        return
    yield shared.text_message(message["role"], message.get("content"))
    for tool_call in message.get("tool_calls") or ():
        yield shared.call_message(tool_call["id"], tool_call[tool_call["type"]])


def _tool_call(block: Json) -> Json:
    function = {"name": block["name"], "arguments": shared.arguments_json(block)}
    return {"id": block["id"], "type": "function", "function": function}


def _deltas(said: Json) -> Iterator[Json]:
    yield {"role": "assistant", "content": None if said["content"] is None else "", "refusal": None}
    for text in deltas(said["content"] or ""):
        yield {"content": text}
    for index, tool_call in enumerate(said.get("tool_calls", ())):
        function = tool_call["function"]
        yield {"tool_calls": [{**tool_call, "index": index, "function": {**function, "arguments": ""}}]}
        for text in deltas(function["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": text}}]}
