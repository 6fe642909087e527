"""The least that a recorder with toolreel's guarantees can cost: `python -m benchmarks.floor JOB COUNT`.

It does only the steps that they need, as bare library calls, and prints the microseconds of each. It has no runs,
prices, echo check, fault guard or rotation, keeps no headers or stream events, and replaces nothing that it finds.
"""

import asyncio
import hashlib
import json
import os
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import httpx2
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet

from benchmarks import tracers
from benchmarks.harness import best_of
from toolreel.redaction.redactor import Redactor
from toolreel.spans.inference import outcome_of_result
from toolreel.spans.span import Span, new_span_id, new_trace_id
from toolreel.store.records import Entry
from toolreel.values.codec import decode_strict as decode
from toolreel.values.codec import encode_strict as encode
from toolreel.values.plain import encode_canonical, render

SEALING = "sealing"
_DATA = re.compile(rb"\ndata: (.+)")


class Floor:
    """`lap` is given the name of each step as it ends, and None as the application's own work does."""

    def __init__(self, lap: Callable[[str | None], object] = bool) -> None:
        self._lap = lap
        self._suspects = Redactor(bytes).suspects
        self._journal = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115 (it lasts as long as this object)
        self._run = new_trace_id()
        self._prompts: set[int] = set()
        self._sent: list[Any] = []
        self._asked: Any = {}

    def tool(self, function: Any) -> Any:
        def call(**arguments: Any) -> Any:
            self._tool_call(arguments, result := function(**arguments))
            return result

        async def call_async(**arguments: Any) -> Any:
            self._tool_call(arguments, result := await function(**arguments))
            return result

        return call_async if asyncio.iscoroutinefunction(function) else call

    def middleware(self, request: Any, call_next: Any) -> Any:
        """History is stored once, so only the last message is new: a question, or the results of tools."""
        self._lap(None)
        body = request.json
        self._prompts.add(hash(encode((body["system"], body["tools"]))))
        _ = body["messages"][: len(self._sent)] == self._sent
        self._lap("recognising resent history")
        self._sent = body["messages"]
        for result in last if isinstance(last := self._sent[-1]["content"], list) else ():
            self._tool_call(self._asked, result["content"])
        response = call_next(request)
        http = response.http_response
        if body.get("stream"):
            http.stream = _Tee(http.stream, lambda data: self._model_call(body, data, _streamed))
        else:
            self._model_call(body, http.content, decode)
        return response

    def seal(self) -> None:
        self._journal.seek(0)
        if not (data := self._journal.read()):
            return
        whole = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        rows = pyarrow.json.read_json(pa.BufferReader(data), whole)
        with tempfile.TemporaryFile() as file:
            pyarrow.parquet.write_table(rows, file, compression="zstd", use_dictionary=False, write_statistics=False)
        self._journal.seek(0)
        self._journal.truncate()

    def close(self) -> None:
        self._journal.close()

    def _tool_call(self, arguments: Any, result: Any) -> None:
        self._lap(None)
        given, text = encode_canonical(arguments), render(result)[0]
        returned = text.encode()
        self._lap("encoding content")
        self._suspects(given)
        self._suspects(returned)
        outcome, source = outcome_of_result(text, None)
        self._lap("scanning for secrets and failures")
        key, digest = hashlib.sha256(given).hexdigest(), hashlib.sha256(returned).hexdigest()[:20]
        self._lap("hashing")
        span = self._span("tool")
        span.tool, span.side_effect, span.outcome, span.outcome_source = "lookup", "read", outcome, source
        span.arguments, span.result, span.idempotency_key, span.result_digest = given.decode(), text, key, digest
        self._append(encode(span) + b"\n")

    def _model_call(self, request: Any, data: bytes, parse: Callable[[bytes], Any]) -> None:
        self._lap(None)
        response = parse(data)
        self._lap("parsing the response")
        content, last = response.pop("content"), request["messages"][-1]["content"]
        self._asked = content[-1].get("input")
        heard = last if isinstance(last, str) else [it["tool_use_id"] for it in last]  # the tool's span has the result
        params = {name: it for name, it in request.items() if name not in ("system", "tools", "messages")}
        bodies, envelopes = [encode(heard), encode(content)], [encode(params), encode(response)]
        self._lap("encoding content")
        self._suspects(b"\n".join(bodies + envelopes))
        self._lap("scanning for secrets and failures")
        digests = [hashlib.sha256(body).hexdigest()[:20] for body in bodies]
        bodies.append(sequence := encode(digests))
        digests.append(hashlib.sha256(sequence).hexdigest()[:20])
        self._lap("hashing")
        span = self._span("model")
        span.request, span.response, span.sequence_digest = envelopes[0].decode(), envelopes[1].decode(), digests[2]
        entries = [Entry(digest=digests[at], role="", body=bodies[at].decode(), thread_id=self._run) for at in range(3)]
        self._append(b"\n".join([*map(encode, [*entries, span]), b""]))

    def _span(self, kind: Any) -> Span:
        now, run = time.time_ns() // 1000, self._run
        return Span(kind=kind, source="", trace_id=run, span_id=new_span_id(), run_id=run, seq=now, started_at=now)

    def _append(self, lines: bytes) -> None:
        self._lap("making and encoding rows")
        os.write(self._journal.fileno(), lines)
        self._lap("the `write` that survives a kill")


class _Tee(httpx2.SyncByteStream):
    def __init__(self, inner: Any, on_end: Callable[[bytes], None]) -> None:
        self._inner, self._on_end = inner, on_end

    def __iter__(self) -> Iterator[bytes]:
        chunks = []
        for chunk in self._inner:
            chunks.append(chunk)
            yield chunk
        self._on_end(b"".join(chunks))

    def close(self) -> None:
        self._inner.close()


def _streamed(data: bytes) -> Any:
    """A secret may be split over deltas, so each text is joined."""
    start, *events = map(decode, _DATA.findall(data))
    pieces = defaultdict(list)
    for event in events:
        if event["type"] == "content_block_delta":
            pieces[event["index"]].append(event["delta"].get("text") or event["delta"].get("partial_json", ""))
    return start["message"] | {"content": [{"input": "".join(texts)} for texts in pieces.values()]}


class _Stopwatch:
    def __init__(self) -> None:
        self.laps: dict[str | None, list[float]] = defaultdict(list)
        self._since = time.perf_counter()

    def lap(self, step: str | None) -> None:
        now = time.perf_counter()
        self.laps[step].append(now - self._since)
        self._since = time.perf_counter()

    def drain(self) -> dict[str, float]:
        """The seconds of each step, less the stopwatch's own."""
        for _ in range(1000):
            self.lap("")
        laps, self.laps = self.laps, defaultdict(list)
        own = statistics.median(laps[""])
        return {step: sum(times) - own * len(times) for step, times in laps.items() if step}


def _middleware(job: str, count: int = 6, turns: int = 60) -> float:
    """What the SDK spends on having any middleware. The difference is small, so the two sides take many short turns."""
    sides = [tracers.work_of(make(""), job, count) for make in (tracers.middleware_tracer, tracers.bare_tracer)]
    timings = ([best_of(side, rounds=1, clock=time.thread_time) for side in sides] for _ in range(turns))
    return statistics.median(hooked - bare for hooked, bare in timings) / count


def main(job: str, count: int) -> None:
    stopwatch, rounds = _Stopwatch(), []
    floor = Floor(stopwatch.lap)
    tracer = tracers.Tracer(floor.tool, client=lambda client: client.with_middleware(floor.middleware))
    work = tracers.work_of(tracer, job, count)
    for _ in range(tracers.ROUNDS):
        work()
        rounds.append(stopwatch.drain() | {SEALING: best_of(floor.seal, rounds=1, clock=time.process_time)})
    floor.close()
    steps = {"a middleware that does nothing": _middleware(job)} if ":" in job else {}
    steps |= {step: min(it[step] for it in rounds) / count for step in rounds[0]}
    print(json.dumps({step: seconds * 1e6 for step, seconds in steps.items()}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
