"""One tracer doing one job in a process of its own: `python -m benchmarks.tracers TRACER JOB COUNT`.

It does the job for each line of its input, and prints microseconds of CPU per call. Peers export to a sink in another
process, with a queue that drops nothing.
"""

import asyncio
import http.server
import json
import multiprocessing
import os
import random
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

from benchmarks.text import prose


class Tracer(NamedTuple):
    tool: Callable[[Any], Any] = lambda function: function
    flush: Callable[[], object] = lambda: None
    client: Callable[[Any], Any] = lambda client: client
    options: dict[str, Any] = {"open_telemetry": False}  # noqa: RUF012 (never changed)
    run: Callable[[], Any] = nullcontext


def toolreel_tracer(_: str) -> Tracer:
    import toolreel

    return Tracer(
        toolreel.tool(side_effect="read"), toolreel.flush, toolreel.instrument, run=lambda: toolreel.run("bench")
    )


def _provider(sink: str) -> Any:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{sink}/v1/traces")))
    return provider


def opentelemetry_tracer(sink: str) -> Tracer:
    provider = _provider(sink)
    tracer = provider.get_tracer("bench")

    def wrap(function: Any) -> Any:
        def span(arguments: Any) -> Any:
            attributes = {"gen_ai.tool.name": "lookup", "gen_ai.tool.call.arguments": json.dumps(arguments)}
            return tracer.start_as_current_span("execute_tool lookup", attributes=attributes)

        def call(**arguments: Any) -> Any:
            with span(arguments) as current:
                current.set_attribute("gen_ai.tool.call.result", json.dumps(result := function(**arguments)))
                return result

        async def call_async(**arguments: Any) -> Any:
            with span(arguments) as current:
                current.set_attribute("gen_ai.tool.call.result", json.dumps(result := await function(**arguments)))
                return result

        return call_async if asyncio.iscoroutinefunction(function) else call

    return Tracer(wrap, provider.force_flush)


def langfuse_tracer(sink: str) -> Tracer:
    import langfuse

    client = langfuse.Langfuse(public_key="dummy", secret_key="dummy", base_url=sink)
    return Tracer(langfuse.observe(as_type="tool"), client.flush)


def logfire_tracer(sink: str) -> Tracer:
    import logfire

    os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = f"{sink}/v1/traces"
    logfire.configure(send_to_logfire=False, console=False, metrics=False)
    return Tracer(logfire.instrument("lookup", record_return=True), logfire.force_flush)


def openllmetry_tracer(sink: str) -> Tracer:
    from opentelemetry.instrumentation.anthropic import AnthropicInstrumentor

    provider = _provider(sink)
    AnthropicInstrumentor().instrument(tracer_provider=provider)
    return Tracer(flush=provider.force_flush)


def sdk_tracer(sink: str) -> Tracer:
    provider = _provider(sink)
    settings = {"tracer_provider": provider, "traces": {"content_mode": "content"}}
    return Tracer(flush=provider.force_flush, options={"open_telemetry": settings})


def floor_tracer(_: str) -> Tracer:
    from benchmarks.recording_floor import Floor

    floor = Floor()
    return Tracer(floor.tool, floor.flush, floor.client)


def bare_tracer(_: str) -> Tracer:
    return Tracer()


def tool_calls(tracer: Tracer, count: int, *, use_async: bool) -> Callable[[], object]:
    """Calls with 200 bytes of arguments and a result of 1 KB."""
    chance = random.Random(1)
    arguments = [
        {"order": f"A-{at}", "query": prose(chance, 140), "limit": at % 9, "exact": True} for at in range(count)
    ]
    results = {
        it["order"]: {"order": it["order"], "total": 12.5, "notes": [prose(chance, 235) for _ in range(4)]}
        for it in arguments
    }

    def lookup(order: str, query: str, limit: int, exact: bool) -> Any:
        return results[order]

    async def lookup_async(order: str, query: str, limit: int, exact: bool) -> Any:
        return results[order]

    traced, traced_async = tracer.tool(lookup), tracer.tool(lookup_async)

    def call_all() -> None:
        for given in arguments:
            traced(**given)

    async def await_all() -> None:
        for given in arguments:
            await traced_async(**given)

    return (lambda: asyncio.run(await_all())) if use_async else call_all


def model_calls(tracer: Tracer, count: int, *, messages: int, stream: bool) -> Callable[[], object]:
    """Steps of an agent with eight tools. Each adds a call and its result to a history of about `messages` messages."""
    from toolreel.testing import ScriptedModel, call, reply

    chance = random.Random(1)
    schema = {"type": "object", "properties": {"query": {"type": "string", "description": prose(chance, 80)}}}
    tools = [{"name": f"tool_{at}", "description": prose(chance, 200), "input_schema": schema} for at in range(8)]
    request = {"model": "claude-sonnet-5-6", "max_tokens": 1000, "system": prose(chance, 2000), "tools": tools}
    model = ScriptedModel(
        lambda _: reply(prose(chance, 200), call("tool_0", query=prose(chance, 100))),
        keep_requests=False,
        check_pairing=False,
    )
    client = tracer.client(model.client(**tracer.options))

    def step(history: list[Any]) -> list[Any]:
        if stream:
            with client.messages.stream(**request, messages=history) as events:
                text, use = events.get_final_message().content
        else:
            text, use = client.messages.create(**request, messages=history).content
        said = [
            {"type": "text", "text": text.text},
            {"type": "tool_use", "id": use.id, "name": use.name, "input": use.input},
        ]
        result = {"type": "tool_result", "tool_use_id": use.id, "content": prose(chance, 1000)}
        return [*history, {"role": "assistant", "content": said}, {"role": "user", "content": [result]}]

    opening = [{"role": "user", "content": prose(chance, 200)}]
    while len(opening) < messages - 5:
        opening = step(opening)

    def call_all() -> None:
        history = opening
        for at in range(count):
            history = step(history if at % 6 else opening)

    return call_all


def work_of(tracer: Tracer, job: str, count: int) -> Callable[[], object]:
    """A job is `sync` or `async` for tool calls, and `create:N` or `stream:N` for model calls with N messages."""
    kind, _, size = job.partition(":")
    if size:
        return model_calls(tracer, count, messages=int(size), stream=kind == "stream")
    return tool_calls(tracer, count, use_async=kind == "async")


class _Sink(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")


def main(name: str, job: str, count: int) -> None:
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Sink)
    multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True).start()
    os.environ["OTEL_BSP_MAX_QUEUE_SIZE"] = str(10 * count + 2048)
    tracer = globals()[f"{name}_tracer"](f"http://127.0.0.1:{server.server_port}")
    work = work_of(tracer, job, count)
    for _ in sys.stdin:
        start = time.process_time()
        with tracer.run():
            work()
        tracer.flush()
        print((time.process_time() - start) / count * 1e6, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
