"""OpenAI's Responses API. Thinking becomes a reasoning item; a block of any other type is sent as an output item."""

import time
from collections.abc import Iterator

from toolreel.testing.apis import openai_shared as shared
from toolreel.testing.conversation import Conversation, split_system
from toolreel.testing.wire import Json, deltas, new_id

ID_PREFIX = "resp_"
CALL_ID_PREFIX = "call_"

_INCOMPLETE_REASONS = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}

error = shared.error


def previous_id(body: Json) -> str | None:
    return body.get("previous_response_id")


def is_held(body: Json) -> bool:
    return body.get("store") is not False


def read(body: Json, held: Conversation | None) -> Conversation:
    items = body.get("input") or []
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    # Unlike an Anthropic thread, a stored response passes on neither its instructions nor its tools.
    system, messages = split_system(body.get("instructions"), filter(None, map(_message, items)))
    tools = tuple(tool.get("name", tool["type"]) for tool in body.get("tools") or ())
    return Conversation(system, tools, (held.messages if held else ()) + shared.merge(messages))


def response(message: Json, body: Json) -> Json:
    incomplete = _INCOMPLETE_REASONS.get(message["stop_reason"])
    usage = message["usage"]
    return {
        "id": message["id"],
        "object": "response",
        "created_at": int(time.time()),
        "model": message["model"],
        "status": "incomplete" if incomplete else "completed",
        "incomplete_details": {"reason": incomplete} if incomplete else None,
        "error": None,
        "instructions": body.get("instructions"),
        "previous_response_id": previous_id(body),
        "parallel_tool_calls": body.get("parallel_tool_calls", True),
        "tool_choice": body.get("tool_choice", "auto"),
        "tools": body.get("tools", []),
        "output": [_output_item(block) for block in message["content"]],
        "usage": {
            "input_tokens": shared.input_tokens(usage),
            "input_tokens_details": {
                "cached_tokens": usage["cache_read_input_tokens"],
                "cache_write_tokens": usage["cache_creation_input_tokens"],
            },
            "output_tokens": usage["output_tokens"],
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": shared.input_tokens(usage) + usage["output_tokens"],
        },
    }


def events(response: Json, body: Json) -> Iterator[Json]:
    return ({**event, "sequence_number": number} for number, event in enumerate(_events(response)))


def _message(item: Json) -> Json | None:
    match item.get("type", "message"):
        case "message" if "role" in item:
            return shared.text_message(item["role"], item["content"])
        case "function_call" | "custom_tool_call":
            return shared.call_message(item["call_id"], item)
        case "function_call_output" | "custom_tool_call_output":
            return shared.result_message(item["call_id"], item["output"])
        case "tool_search_call" if item.get("execution") == "client":
            return shared.call_message(item["call_id"], {"name": "tool_search"})
        case "tool_search_output" if item.get("execution") == "client":
            return shared.result_message(item["call_id"], None)
        case _:
            return None


def _output_item(block: Json) -> Json:
    match block["type"]:
        case "text":
            part = {"type": "output_text", "text": block["text"], "annotations": []}
            message = {"type": "message", "role": "assistant", "content": [part]}
            return {**message, "id": new_id("msg_"), "status": "completed"}
        case "tool_use":
            function = {"call_id": block["id"], "name": block["name"], "arguments": shared.arguments_json(block)}
            return {**function, "type": "function_call", "id": new_id("fc_"), "status": "completed"}
        case "thinking":
            summary = [{"type": "summary_text", "text": block.get("thinking", "")}]
            reasoning = {"type": "reasoning", "summary": summary, "encrypted_content": block.get("signature")}
            return {**reasoning, "id": new_id("rs_")}
        case _:
            return block


def _events(response: Json) -> Iterator[Json]:
    opening: Json = {**response, "status": "in_progress", "incomplete_details": None, "output": [], "usage": None}
    yield {"type": "response.created", "response": opening}
    yield {"type": "response.in_progress", "response": opening}
    for index, item in enumerate(response["output"]):
        start, item_events = _split(item)
        yield {"type": "response.output_item.added", "output_index": index, "item": start}
        for event in item_events:
            yield {**event, "output_index": index, "item_id": item["id"]}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{response['status']}", "response": response}


def _split(item: Json) -> tuple[Json, list[Json]]:
    """An output item as it starts in a stream, and the events that complete it."""
    match item["type"]:
        case "message":
            events = [
                {**event, "content_index": index}
                for index, part in enumerate(item["content"])
                for event in _text_events(part)
            ]
            return {**item, "status": "in_progress", "content": []}, events
        case "function_call":
            arguments = item["arguments"]
            events = [{"type": "response.function_call_arguments.delta", "delta": text} for text in deltas(arguments)]
            done = {"type": "response.function_call_arguments.done", "name": item["name"], "arguments": arguments}
            return {**item, "status": "in_progress", "arguments": ""}, [*events, done]
        case _:
            return item, []


def _text_events(part: Json) -> Iterator[Json]:
    yield {"type": "response.content_part.added", "part": {**part, "text": ""}}
    for text in deltas(part["text"]):
        yield {"type": "response.output_text.delta", "delta": text, "logprobs": []}
    yield {"type": "response.output_text.done", "text": part["text"], "logprobs": []}
    yield {"type": "response.content_part.done", "part": part}
