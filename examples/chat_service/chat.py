"""One turn of a chat: a streaming loop of the service's own, recorded by `instrument` and `@entrypoint`."""

import json
import sqlite3
from collections.abc import AsyncIterator
from typing import Any

import anthropic
from executor import DEFINITIONS, execute

import toolreel

PROMPT = "You are the support assistant of an online shop. Refund an order that arrived damaged."
MAX_STEPS = 6


@toolreel.entrypoint(name="chat", conversation_id="chat_id", exclude=["client", "db"])
async def answer(
    chat_id: str, text: str, *, client: anthropic.AsyncAnthropic, db: sqlite3.Connection
) -> AsyncIterator[str]:
    # What comes from the database feeds the prompt, so it is recorded. A replay then needs no rows.
    messages = [*toolreel.recorded("history", lambda: load(db, chat_id)), {"role": "user", "content": text}]
    for _ in range(MAX_STEPS):
        request = {"model": "claude-sonnet-5-6", "max_tokens": 1024, "system": PROMPT, "tools": DEFINITIONS}
        async with client.messages.stream(**request, messages=messages) as stream:
            async for piece in stream.text_stream:
                yield piece
            reply = await stream.get_final_message()
        messages.append({"role": "assistant", "content": [block.to_dict(exclude_none=True) for block in reply.content]})
        if reply.stop_reason != "tool_use":
            break
        messages.append({"role": "user", "content": await execute(reply.content)})
    with db:
        db.execute("REPLACE INTO chats VALUES (?, ?)", (chat_id, json.dumps(messages)))


def connect(path: str) -> sqlite3.Connection:
    db = sqlite3.connect(path)
    db.execute("CREATE TABLE IF NOT EXISTS chats (id TEXT PRIMARY KEY, messages TEXT)")
    return db


def load(db: sqlite3.Connection, chat_id: str) -> list[Any]:
    row = db.execute("SELECT messages FROM chats WHERE id = ?", (chat_id,)).fetchone()
    return json.loads(row[0]) if row else []
