"""What `instrument()` adds to a framework's run, beside OpenInference and Logfire.

`python -m benchmarks.frameworks STACK TRACER` holds a conversation for each line of its input. At the end it prints
the CPU time of all but the first.
"""

import gc
import http.server
import importlib
import logging
import multiprocessing
import os
import random
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import ROOT, Row, in_turns, peer_python
from benchmarks.text import prose

STACKS = {
    "openai_agents": ("the OpenAI Agents SDK", ("OpenInference", "Logfire")),
    "pydantic_ai": ("Pydantic AI", ("OpenInference", "Logfire")),
    "langgraph": ("LangGraph", ("OpenInference",)),  # Logfire has no instrumentation of its own for it
    "tool_runner": ("Anthropic's tool runner", ("OpenInference", "Logfire")),
}
_PACKAGES = (
    *("openai-agents", "pydantic-ai-slim[anthropic]", "langchain", "langchain-anthropic", "logfire"),
    *(f"openinference-instrumentation-{name}" for name in ("openai-agents", "pydantic-ai", "langchain", "anthropic")),
)
_WITH_FLOOR = ("openai_agents", "tool_runner")
_TURNS = 4


def measure(scale: float) -> list[Row]:
    python = peer_python("frameworks", "--editable", str(ROOT / "collector"), *_PACKAGES)
    rows = []
    for stack, (title, peers) in STACKS.items():
        tracers = ("bare", "toolreel", *peers, *(["floor"] if stack in _WITH_FLOOR else []))
        totals = cpu_per_turn(python, stack, tracers, max(int(100 * scale), 1))
        added = {tracer: total - totals[0] for tracer, total in zip(tracers, totals, strict=True)}
        best = min(peers, key=added.__getitem__)
        beside = partial(Row, unit="µs", peer=best, theirs=added[best])
        rows.append(beside(work=f"A run of {title}, added CPU", ours=added["toolreel"], limit=0.5))
        if "floor" in added:
            rows.append(beside(work=f"The floor for a run of {title}, added CPU", ours=added["floor"]))
    return rows


def cpu_per_turn(python: Path, stack: str, tracers: Sequence[str], conversations: int) -> list[float]:
    """In microseconds."""
    commands = [[python, "-m", "benchmarks.frameworks", stack, tracer] for tracer in tracers]
    return [float(lines[-1]) / conversations / _TURNS * 1e6 for lines in in_turns(commands, conversations + 1)]


def _floor(stack: str) -> Callable[[], object]:
    from benchmarks.recording_floor import Floor
    from toolreel.wire import ANTHROPIC, OPENAI_RESPONSES

    sdk, dialect = ("openai", OPENAI_RESPONSES) if stack == "openai_agents" else ("anthropic", ANTHROPIC)
    floor, clients = Floor(dialect), importlib.import_module(f"{sdk}._base_client")
    floor.client(clients.SyncAPIClient)
    floor.client(clients.AsyncAPIClient)
    return floor.flush


def _toolreel(stack: str) -> Callable[[], object]:
    import toolreel

    toolreel.instrument()
    return toolreel.flush


def _logfire(stack: str) -> Callable[[], object]:
    import logfire

    logfire.configure(send_to_logfire=False, console=False, metrics=False)
    getattr(logfire, "instrument_anthropic" if stack == "tool_runner" else f"instrument_{stack}")()
    return logfire.force_flush


def _openinference(stack: str) -> Callable[[], object]:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    name = {"openai_agents": "OpenAIAgents", "langgraph": "LangChain", "tool_runner": "Anthropic"}.get(stack)
    module = {"langgraph": "langchain", "tool_runner": "anthropic"}.get(stack, stack)
    library = importlib.import_module(f"openinference.instrumentation.{module}")
    if name is None:
        from pydantic_ai import Agent, InstrumentationSettings

        provider.add_span_processor(library.OpenInferenceSpanProcessor())
        Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
    else:
        getattr(library, f"{name}Instrumentor")().instrument(tracer_provider=provider)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider.force_flush


def _chat(stack: str) -> Callable[[str, str], object]:
    """The agent of the test suite. A turn is four model calls and three tool calls, each with a new result of 1 KB."""
    from tests.frameworks.shop import Shop
    from toolreel.testing import ScriptedModel, call

    chance = random.Random(1)
    notes = [prose(chance, 1000) for _ in range(50)]

    def script(request: Any) -> Any:
        return call("get_order", order_id=f"A-{chance.getrandbits(20)}") if len(request.calls) < 3 else notes[0][:200]

    shop = Shop(prompt=prose(chance, 2000), model=ScriptedModel(script, keep_requests=False, check_pairing=False))
    shop.get_order = lambda order_id: {"order_id": order_id, "total": 30, "note": chance.choice(notes)}
    module = importlib.import_module(f"tests.frameworks.stacks.{stack}")
    if stack == "openai_agents":  # the peers need its own tracing, so that is on for all, with nothing listening
        importlib.import_module("agents").set_trace_processors([])
        module.NO_TRACING.tracing_disabled = False
    return module.build(shop, "sync")


def _start_sink() -> Any:
    """An OTLP endpoint in another process. Returns the number of bytes that it has been sent."""
    context = multiprocessing.get_context("fork")
    received = context.Value("q")

    class Sink(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            received.value += len(self.rfile.read(int(self.headers["content-length"])))
            self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    context.Process(target=server.serve_forever, daemon=True).start()
    os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}/v1/traces"
    return received


def main(stack: str, tracer: str) -> None:
    received, chat = _start_sink(), _chat(stack)
    installers = {"toolreel": _toolreel, "floor": _floor, "Logfire": _logfire, "OpenInference": _openinference}
    flush = installers[tracer](stack) if tracer != "bare" else lambda: None
    logging.getLogger("opentelemetry.attributes").disabled = True  # a long history passes its limit on attributes

    def converse(conversation_id: str) -> None:
        for turn in range(_TURNS):
            chat(f"Where are my orders? It is day {turn}.", conversation_id)

    sys.stdin.readline()
    converse("warm-up")
    flush()
    gc.freeze()  # or a full collection, which looks at every imported module, would land on one tracer by chance
    start = time.process_time()
    print(flush=True)
    for number, _ in enumerate(sys.stdin):
        converse(f"c-{number}")
        print(flush=True)
    flush()
    if tracer in STACKS[stack][1] and not received.value:
        raise SystemExit(f"{tracer} exported nothing")
    print(time.process_time() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
