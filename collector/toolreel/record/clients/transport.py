"""The model seam around an HTTP request, for libraries that have no middleware."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import httpx2

from toolreel import faults
from toolreel.record.clients.routes import find_route
from toolreel.record.clients.side_calls import SideCall
from toolreel.record.http import headers_among, watch
from toolreel.record.model_call import CREDENTIAL_HEADERS, REQUEST_HEADERS, TracedModelCall
from toolreel.values.codec import encode, loads

_SDK_HEADERS = ("x-stainless-lang", "x-stainless-retry-count")
_READ_HEADERS = {*REQUEST_HEADERS, *CREDENTIAL_HEADERS, "x-stainless-retry-count"}


class RecordingTransport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    """Records the requests of OpenAI's SDK, or of an old one of Anthropic's."""

    def __init__(self, inner: Any) -> None:
        self._inner: httpx2.BaseTransport = inner
        self._inner_async: httpx2.AsyncBaseTransport = inner

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        if is_from_sdk(request):  # the application may use the same HTTP client for other services
            return send_recorded(request, self._inner.handle_request)
        return self._inner.handle_request(request)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if is_from_sdk(request):
            return await send_recorded_async(request, self._inner_async.handle_async_request)
        return await self._inner_async.handle_async_request(request)

    def close(self) -> None:
        self._inner.close()

    async def aclose(self) -> None:
        await self._inner_async.aclose()


def is_from_sdk(request: httpx2.Request) -> bool:
    return any(name in request.headers for name in _SDK_HEADERS)


def send_recorded(request: httpx2.Request, send: Callable[[httpx2.Request], httpx2.Response]) -> httpx2.Response:
    if (call := _open(request)) is None:
        return _side_call(request).send(partial(send, request))
    with call as reply:
        response = reply.to_response(request) if reply else send(_outgoing(request, call))
        if not response.is_success:
            response.read()
    watch(call, response)
    return response


async def send_recorded_async(
    request: httpx2.Request, send: Callable[[httpx2.Request], Awaitable[httpx2.Response]]
) -> httpx2.Response:
    if (call := _open(request)) is None:
        return await _side_call(request).send_async(partial(send, request))
    with call as reply:
        response = reply.to_response(request) if reply else await send(_outgoing(request, call))
        if not response.is_success:
            await response.aread()
    watch(call, response)
    return response


def _open(request: httpx2.Request) -> TracedModelCall | None:
    if request.method != "POST" or (route := find_route(str(request.url))) is None:
        return None
    with faults.Guard("recording a model call"):
        headers = headers_among(request.headers, _READ_HEADERS)
        retries = int(headers.get("x-stainless-retry-count", 0))
        return route.open(loads(request.content), headers, retries=retries)
    return None


def _side_call(request: httpx2.Request) -> SideCall[httpx2.Response]:
    is_side_call = find_route(str(request.url)) is None
    body = None
    if is_side_call and request.headers.get("content-type") == "application/json":
        with suppress(ValueError, RuntimeError):  # it is empty, or is a stream
            body = loads(request.content)
    method = request.method if is_side_call else None
    return SideCall(method, request.url.path, body, lambda reply: reply.to_response(request))


def _outgoing(request: httpx2.Request, call: TracedModelCall) -> httpx2.Request:
    if not call.rewritten or (route := find_route(str(request.url))) is None:
        return request
    url, body = route.outgoing(call)
    headers = [(name, value) for name, value in request.headers.multi_items() if name != "content-length"]
    return type(request)(request.method, url, headers=headers, content=encode(body), extensions=request.extensions)
