"""The model seam as middleware of the Anthropic SDK."""

from functools import partial
from typing import Any, TypeVar

import httpx2
from anthropic import APIRequest, APIResponse, AsyncAPIResponse, AsyncCallNext, CallNext, Middleware

from toolreel.record.clients.side_calls import SideCall
from toolreel.record.http import HttpReply, watch
from toolreel.record.model_call import TracedModelCall, learn_credentials, open_model_call
from toolreel.wire import ANTHROPIC

_Wrapper = TypeVar("_Wrapper", APIResponse[Any], AsyncAPIResponse[Any])
_PLAYED_REQUEST = httpx2.Request("POST", "https://replay.invalid/v1/messages")


class RecordingMiddleware(Middleware):
    def __init__(self, client: Any) -> None:
        self._client = client

    def handle(self, request: APIRequest, call_next: CallNext) -> APIResponse[Any]:
        if (call := _open(request)) is None:
            return self._side_call(APIResponse, request).send(partial(call_next, request))
        with call as reply:
            response = self._play(APIResponse, request, reply) if reply else call_next(_outgoing(request, call))
            if not (http := _http(response)).is_success:
                http.read()  # or a retry would discard the error unread
        _watch(call, http, request)
        return response

    async def handle_async(self, request: APIRequest, call_next: AsyncCallNext) -> AsyncAPIResponse[Any]:
        if (call := _open(request)) is None:
            return await self._side_call(AsyncAPIResponse, request).send_async(partial(call_next, request))
        with call as reply:
            response = (
                self._play(AsyncAPIResponse, request, reply) if reply else await call_next(_outgoing(request, call))
            )
            if not (http := _http(response)).is_success:
                await http.aread()
        _watch(call, http, request)
        return response

    def _side_call(self, wrapper: type[_Wrapper], request: APIRequest) -> SideCall[_Wrapper]:
        is_model_call = request.url.partition("?")[0] == "/v1/messages"
        play = partial(self._play, wrapper, request)
        return SideCall(None if is_model_call else request.method, request.url, request.json, play)

    def _play(self, wrapper: type[_Wrapper], request: APIRequest, reply: HttpReply) -> _Wrapper:
        return wrapper(
            raw=reply.to_response(_PLAYED_REQUEST),
            cast_to=request.cast_to,
            client=self._client,
            stream=request.stream,
            stream_cls=request.stream_cls,
            options=request.options,
            retries_taken=request.retries_taken,
        )


def _open(request: APIRequest) -> TracedModelCall | None:
    if request.url.partition("?")[0] != "/v1/messages":
        return None
    return open_model_call(ANTHROPIC, request.json, request.headers, retries=request.retries_taken)


def _watch(call: TracedModelCall, http: httpx2.Response, request: APIRequest) -> None:
    """Older SDKs do not show the client's own headers to middleware, so its key is known only once it has been sent."""
    if "user-agent" not in request.headers:
        learn_credentials(http.request.headers)
    watch(call, http)


def _outgoing(request: APIRequest, call: TracedModelCall) -> APIRequest:
    return request.copy(body=call.body) if call.rewritten else request


def _http(response: APIResponse[Any] | AsyncAPIResponse[Any] | httpx2.Response) -> httpx2.Response:
    """A caller who asks for `cast_to=httpx2.Response` gets it without the SDK's wrapper."""
    return response if isinstance(response, httpx2.Response) else response.http_response
