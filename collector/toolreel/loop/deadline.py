"""Holds each attempt at a model call to the time that the run has left, so that the SDK's retries cannot overrun it."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from anthropic import APIRequest, APIResponse, AsyncAPIResponse, AsyncCallNext, CallNext, Middleware

seconds_left: ContextVar[Callable[[], float | None]] = ContextVar("toolreel_seconds_left")


class OutOfTime(Exception):
    pass


class Deadline(Middleware):
    def __init__(self, client_timeout: object) -> None:
        self._client_timeout = client_timeout

    def handle(self, request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
        return call_next(self._shortened(request))

    async def handle_async(self, request: APIRequest, call_next: AsyncCallNext) -> AsyncAPIResponse[Any]:
        return await call_next(self._shortened(request))

    def _shortened(self, request: APIRequest) -> APIRequest:
        if (left := seconds_left.get()()) is None:
            return request
        if left <= 0:
            raise OutOfTime
        timeout = request.timeout or self._client_timeout
        own = getattr(timeout, "read", timeout)
        return request if isinstance(own, int | float) and own <= left else request.copy(timeout=left)
