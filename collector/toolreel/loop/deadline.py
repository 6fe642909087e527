"""Holds each attempt at a model call to the time that the run has left, so that the SDK's retries cannot overrun it."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from anthropic import APIRequest, APIResponse, AsyncAPIResponse, AsyncCallNext, CallNext, Middleware

seconds_left: ContextVar[Callable[[], float | None]] = ContextVar("toolreel_seconds_left")


class OutOfTime(Exception):
    pass


class Deadline(Middleware):
    def handle(self, request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
        return call_next(_shortened(request))

    async def handle_async(self, request: APIRequest, call_next: AsyncCallNext) -> AsyncAPIResponse[Any]:
        return await call_next(_shortened(request))


def _shortened(request: APIRequest) -> APIRequest:
    left = seconds_left.get()()
    if left is not None and left <= 0:
        raise OutOfTime
    own = getattr(request.timeout, "read", request.timeout)
    return request if left is None or (isinstance(own, int | float) and own <= left) else request.copy(timeout=left)
