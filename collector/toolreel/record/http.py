"""A model API's HTTP response: watched as it arrives, or made up from a recording."""

import asyncio
import functools
import os
import sys
import threading
from collections.abc import AsyncIterator, Container, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import httpx2

from toolreel import faults
from toolreel.values.codec import Json, encode, loads
from toolreel.wire import aws_frames
from toolreel.wire.streams import format_event, parse_events

if TYPE_CHECKING:
    from toolreel.record.model_call import TracedModelCall

RESPONSE_HEADERS = ("content-type", "request-id", "x-request-id", "retry-after", "x-should-retry")
"""The only response headers that are kept."""
_TAIL = 100  # bytes, in which most streams say that they have ended

_guard = faults.Guard("recording a model call")


@dataclass(kw_only=True, slots=True)
class HttpReply:
    """What came back for one attempt."""

    status: int | None = None
    """None if no response arrived."""
    headers: dict[str, str] = field(default_factory=dict)
    body: Json = None
    events: list[Json] | None = None
    error: BaseException | None = None
    """Raised in place of the response or, with a status, after the events."""
    partial: bool = False
    """The stream was left, or broke off, before its end."""

    def to_response(self, request: httpx2.Request) -> httpx2.Response:
        """The HTTP response that it stands for, or its error."""
        if self.status is None:
            assert self.error is not None
            raise self.error
        library = library_of(request)
        respond: type[httpx2.Response] = library.Response
        if self.events is not None:
            headers = {"content-type": "text/event-stream"} | self.headers
            stream = stream_class(_Playback, library)(self)
            return respond(self.status, headers=headers, stream=stream, request=request)
        content = self.body.encode() if isinstance(self.body, str) else encode(self.body)
        headers = {"content-type": "application/json"} | self.headers
        return respond(self.status, headers=headers, content=content, request=request)


def watch(call: "TracedModelCall", response: httpx2.Response) -> None:
    """End the call now if the body has been read, and otherwise once the application has read or left it."""
    if not call.is_open:
        return
    try:
        if response.is_stream_consumed:
            call.end(_reply(call, response.status_code, response.headers, response.content))
        else:
            response.stream = stream_class(StreamTee, library_of(response))(call, response)
    except Exception as error:
        _guard.report(error)


class StreamTee:
    """Passes a body through unchanged and keeps a copy."""

    def __init__(self, call: "TracedModelCall", response: httpx2.Response) -> None:
        self.call = call
        self._status, self._headers = response.status_code, response.headers
        self._inner: Any = response.stream
        self._chunks: list[bytes] = []
        self._reader: object = None
        self._ends_stream, self._last_event_seen = call.dialect.stream_end.search, False
        self._pid: int | None = os.getpid()
        """Of the process that is to record it, until it has."""
        call.run.streams.add(self)
        call.run.recorder.streams.add(self)

    def __del__(self) -> None:
        self.end()

    def __iter__(self) -> Iterator[bytes]:
        self._reader = _reader()
        try:
            for chunk in self._inner:
                self.keep(chunk)
                yield chunk
        except Exception as error:
            self.end(error)
            raise
        finally:
            self.end()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        self._reader = _reader()
        try:
            async for chunk in self._inner:
                self.keep(chunk)
                yield chunk
        except Exception as error:
            self.end(error)
            raise
        finally:
            self.end()

    def close(self) -> None:
        self.end()
        self._inner.close()

    async def aclose(self) -> None:
        self.end()
        await self._inner.aclose()

    def end_if_abandoned(self) -> None:
        """End a stream that this thread or task began to read and then left. Any other may yet be read to its end."""
        if self._reader is not None and self._reader is _reader():
            self.end()

    def keep(self, chunk: bytes) -> None:
        self._reader = self._reader or _reader()
        self._chunks.append(chunk)
        # An application may act on the last event without ever asking for what follows it.
        if self._last_event_seen or self._ends_stream(chunk):
            self._last_event_seen = True
            if chunk.endswith(b"\n\n"):
                self.end()

    def end(self, error: Exception | None = None) -> None:
        """Record the call with what has arrived, once, and only in the process that made it."""
        if self._pid != os.getpid():
            return
        self._pid = None
        self.call.run.streams.discard(self)
        with _guard:
            data = b"".join(self._chunks)
            if "content-encoding" in self._headers:
                data = httpx2.Response(self._status, headers=self._headers, content=data).content
            self.call.end(_reply(self.call, self._status, self._headers, data, error))


class _Playback:
    def __init__(self, reply: HttpReply) -> None:
        self._reply = reply

    def __iter__(self) -> Iterator[bytes]:
        is_binary = self._reply.headers.get("content-type") == aws_frames.CONTENT_TYPE
        yield from map(aws_frames.format_frame if is_binary else format_event, self._reply.events or ())
        if self._reply.error is not None:
            raise self._reply.error

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk


def library_of(message: httpx2.Request | httpx2.Response) -> Any:
    """`httpx2`, or `httpx` where the application gave its OpenAI client one of those."""
    return httpx2 if isinstance(message, httpx2.Request | httpx2.Response) else sys.modules["httpx"]


@functools.cache
def stream_class(body: type, library: Any) -> Any:
    """Each library accepts only its own kind of stream."""
    return type(body.__name__, (body, library.SyncByteStream, library.AsyncByteStream), {})


def headers_among(headers: httpx2.Headers, names: Container[str]) -> dict[str, str]:
    """The headers with these names in lower case. Any other way to look at them decodes them all, each time."""
    named = ((name.lower().decode("latin-1"), value) for name, value in headers.raw)
    return {name: value.decode(errors="replace") for name, value in named if name in names}


def _reader() -> object:
    try:
        return asyncio.current_task()
    except RuntimeError:
        return threading.current_thread()


def _reply(
    call: "TracedModelCall", status: int, received: httpx2.Headers, data: bytes, error: Exception | None = None
) -> HttpReply:
    headers = headers_among(received, RESPONSE_HEADERS)
    reply = HttpReply(status=status, headers=headers, error=error)
    if is_binary := headers.get("content-type") == aws_frames.CONTENT_TYPE:
        data = b"".join(map(format_event, aws_frames.parse_frames(data)))
    if status < 300 and (is_binary or "event-stream" in headers.get("content-type", "event-stream" * call.streamed)):
        is_whole = (end := call.dialect.stream_end).search(data, len(data) - _TAIL) or end.search(data)
        reply.events, reply.partial = parse_events(data), not is_whole
        return reply
    try:
        reply.body = loads(data)
    except ValueError:
        reply.body, reply.partial = data.decode(errors="replace"), status < 300
    return reply
