"""The web service. With ANTHROPIC_API_KEY set: uvicorn --factory service:create_app --workers 2"""

from collections.abc import AsyncIterator
from contextlib import closing
from typing import Annotated

import anthropic
from chat import answer, connect
from fastapi import Body, FastAPI
from fastapi.responses import StreamingResponse

import toolreel


def create_app(client: anthropic.AsyncAnthropic | None = None) -> FastAPI:
    app, recorded_client = FastAPI(), toolreel.instrument(client or anthropic.AsyncAnthropic())

    @app.post("/chats/{chat_id}")
    def post_message(chat_id: str, text: Annotated[str, Body(embed=True)]) -> StreamingResponse:
        async def pieces() -> AsyncIterator[str]:
            with closing(connect("chats.db")) as db:
                async for piece in answer(chat_id, text, client=recorded_client, db=db):
                    yield piece

        return StreamingResponse(pieces(), media_type="text/plain")

    return app
