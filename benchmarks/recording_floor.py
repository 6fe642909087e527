"""The least that a recorder can do and keep toolreel's promises: the floor under the targets that it misses.

What is new in a call is encoded, searched for secrets and hashed once. It reaches the journal in one write before the
call returns, and is sealed into Parquet. Earlier messages are not looked at, nothing is paired, priced or replaced,
and nothing could be replayed.
"""

import inspect
import os
import time
from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from typing import Any

import httpx2

from toolreel.redaction.redactor import Redactor
from toolreel.spans.span import Span, new_span_id
from toolreel.store.journal import Journal
from toolreel.store.layout import Store
from toolreel.store.records import Entry
from toolreel.values.codec import digest, encode, encode_sorted, loads
from toolreel.wire import ANTHROPIC
from toolreel.wire.dialect import Dialect
from toolreel.wire.streams import parse_events


class Floor:
    def __init__(self, dialect: Dialect = ANTHROPIC) -> None:
        self._dialect, self._search = dialect, Redactor(bytes).suspects
        self._journal = Journal(Store(os.environ["TOOLREEL_STORE"]))
        self._sent: list[Any] = []
        self.flush = self._journal.flush

    def tool(self, function: Any) -> Any:
        def record(arguments: Any, result: Any) -> Any:
            given, returned = encode_sorted(arguments), encode(result)
            span = _span("tool")
            span.arguments, span.idempotency_key = given.decode(), self._checked(given)
            span.result, span.result_digest = returned.decode(), self._checked(returned)
            self._journal.append([span])
            return result

        def call(**arguments: Any) -> Any:
            return record(arguments, function(**arguments))

        async def call_async(**arguments: Any) -> Any:
            return record(arguments, await function(**arguments))

        return call_async if inspect.iscoroutinefunction(function) else call

    def client(self, client: Any) -> Any:
        """Record an SDK's client, or its class, from a hook that costs less than its middleware or its transport."""
        process = client._process_response

        def recorded(*args: Any, response: Any, options: Any, **kwargs: Any) -> Any:
            if response.is_stream_consumed:
                self._record(options.json_data, loads(response.content))
            else:
                response.stream = _Copied(response.stream, partial(self._record, options.json_data))
            return process(*args, response=response, options=options, **kwargs)

        client._process_response = recorded
        return client

    def _record(self, request: Any, reply: Any) -> None:
        _, system, tools, messages = self._dialect.split_request(request)
        earlier, self._sent = self._sent, [system, tools]
        prompts = [part for part in self._sent if part and part not in earlier]
        asked = takewhile(lambda message: self._dialect.role(message) != "assistant", reversed(messages))
        span = _span("model")
        entries = [
            Entry(digest=self._checked(body), role="user", body=body.decode(), started_at=span.started_at)
            for body in map(encode, [*prompts, *asked, reply])
        ]
        self._journal.append([*entries, span])

    def _checked(self, data: bytes) -> str:
        self._search(data)
        return digest(data)


def _span(kind: Any) -> Span:
    name, now = new_span_id(), time.time_ns() // 1000
    return Span(kind=kind, source="floor", trace_id=name, span_id=name, run_id=name, seq=now, started_at=now)


class _Copied(httpx2.SyncByteStream):
    """A stream whose events are parsed at its end, since a secret may be split between them."""

    def __init__(self, inner: Any, ended: Any) -> None:
        self._inner, self._ended, self.close = inner, ended, inner.close

    def __iter__(self) -> Iterator[bytes]:
        chunks = []
        for chunk in self._inner:
            chunks.append(chunk)
            yield chunk
        self._ended(parse_events(b"".join(chunks)))
