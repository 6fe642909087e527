"""Anthropic's Messages API."""

import json
from collections.abc import Iterator

from toolreel.testing.conversation import Conversation, split_system
from toolreel.testing.wire import Json, deltas

ID_PREFIX = "msg_"
CALL_ID_PREFIX = "toolu_"

_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def previous_id(body: Json) -> str | None:
    return body["thread"].get("previous_message_id") if is_held(body) else None


def is_held(body: Json) -> bool:
    return bool(body.get("thread"))


def read(body: Json, held: Conversation | None) -> Conversation:
    if held:  # a thread keeps the system prompt and tools that it was created with
        system, messages = split_system(held.system, body["messages"])
        return Conversation(system, held.tools, held.messages + messages)
    system, messages = split_system(body.get("system"), body["messages"])
    return Conversation(system, tuple(tool["name"] for tool in body.get("tools") or () if "name" in tool), messages)


def response(message: Json, body: Json) -> Json:
    return message


def events(response: Json, body: Json) -> Iterator[Json]:
    usage = response["usage"]
    opening: Json = {**response, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(response["content"]):
        start, block_deltas = _split(block)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in block_deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": response["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}


def error(status: int, message: str) -> Json:
    kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": message}}


def _split(block: Json) -> tuple[Json, list[Json]]:
    """A block as it starts in a stream, and the deltas that complete it."""
    match block["type"]:
        case "text":
            return {**block, "text": ""}, [{"type": "text_delta", "text": text} for text in deltas(block["text"])]
        case "thinking":
            thoughts = [{"type": "thinking_delta", "thinking": text} for text in deltas(block.get("thinking", ""))]
            signature = {"type": "signature_delta", "signature": block.get("signature", "")}
            return {**block, "thinking": "", "signature": ""}, [*thoughts, signature]
        case "tool_use" | "server_tool_use" | "mcp_tool_use":
            pieces = deltas(json.dumps(block["input"])) if block["input"] else []
            return {**block, "input": {}}, [{"type": "input_json_delta", "partial_json": p} for p in ("", *pieces)]
        case _:
            return block, []
