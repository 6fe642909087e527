"""What a script can say. It is written in Anthropic's terms, whichever API serves it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from http.client import responses
from typing import Any

from toolreel.testing.wire import Json, new_id

Block = str | Json


@dataclass(frozen=True, slots=True)
class Reply:
    blocks: tuple[Json, ...]
    stop_reason: str
    model: str | None
    usage: Mapping[str, Any]

    def to_message(self, *, model: str, request_size: int, id_prefix: str, call_id_prefix: str) -> Json:
        """One delivery of this reply. Its ids are fresh, so a script can use the same turn many times."""
        content = [{"id": new_id(call_id_prefix), **b} if b["type"] == "tool_use" else b for b in self.blocks]
        return {
            "id": new_id(id_prefix),
            "type": "message",
            "role": "assistant",
            "model": self.model or model,
            "content": content,
            "stop_reason": self.stop_reason,
            "stop_sequence": None,
            "usage": {
                "input_tokens": _tokens(request_size),
                "output_tokens": _tokens(len(json.dumps(self.blocks))),
                "cache_creation_input_tokens": 0,
                "cache_read_input_tokens": 0,
                **self.usage,
            },
        }


@dataclass(frozen=True, slots=True)
class HttpError:
    status: int
    message: str


Turn = Block | Sequence[Block] | Reply | HttpError | BaseException


def call(name: str, /, **arguments: Any) -> Json:
    """A `tool_use` block, which gets its id when it is sent. To choose one: `call("search") | {"id": "toolu_1"}`."""
    return {"type": "tool_use", "name": name, "input": arguments}


def reply(
    *blocks: Block, stop_reason: str | None = None, model: str | None = None, usage: Mapping[str, Any] | None = None
) -> Reply:
    """A reply of text, calls and raw content blocks.

    Args:
        stop_reason: By default `tool_use` if there is a call, else `end_turn`.
        model: The id that the reply reports; by default the one requested.
        usage: Fields that replace the estimate, by Anthropic's names: `input_tokens` excludes cached tokens.
    """
    content = tuple(_content_block(block) for block in blocks)
    if stop_reason is None:
        stop_reason = "tool_use" if any(block["type"] == "tool_use" for block in content) else "end_turn"
    return Reply(content, stop_reason, model, usage or {})


def http_error(status: int, message: str | None = None) -> HttpError:
    """An error response. If the SDK retries this status, it does so at once and gets the next turn."""
    if not 400 <= status <= 599:
        raise ValueError(f"http_error() takes a status from 400 to 599, not {status}.")
    return HttpError(status, message or responses.get(status, "Overloaded" if status == 529 else "Error"))


def as_reply(turn: Block | Sequence[Block] | Reply) -> Reply:
    if isinstance(turn, Reply):
        return turn
    if isinstance(turn, str) or not isinstance(turn, Sequence):
        return reply(turn)
    return reply(*turn)


def _content_block(block: Block) -> Json:
    if isinstance(block, str):
        return {"type": "text", "text": block}
    if isinstance(block, dict) and "type" in block:
        return block
    raise TypeError(f'A model cannot say {block!r}. Give it a string, a call(...) or a dict with a "type".')


def _tokens(characters: int) -> int:
    return characters // 4 + 1
