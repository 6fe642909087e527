"""`toolreel serve` beside MLflow's server and Phoenix: the same OTLP exports, until a query counts every span."""

import gc
import json
import random
import secrets
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import Tracer

from benchmarks.harness import ROOT, Row, best_of, loopback_only, peer_python
from benchmarks.text import prose
from toolreel.config import Config
from toolreel.ingest.assembly.trace import assemble
from toolreel.ingest.labels import NO_LABELS
from toolreel.ingest.mapping.mapped import MappedSpan
from toolreel.ingest.mapping.mapper import SpanMapper
from toolreel.otel.body import ExportBody, read_body
from toolreel.record.recorder import Recorder
from toolreel.store.journal import Journal
from toolreel.store.layout import Store
from toolreel.store.records import MemorySink, Record
from toolreel_analysis import Traces

BATCH = 500
SPANS_IN_A_RUN = 8
TOOLS = ("search_orders", "get_customer", "read_policy")


def measure(scale: float) -> list[Row]:
    count = max(round(20_000 * scale / 1000), 1) * 1000
    peers = {
        "toolreel": Path(sys.executable),
        "mlflow": peer_python("mlflow", "mlflow"),
        "phoenix": peer_python("phoenix", "arize-phoenix", "opentelemetry-sdk==1.45.0"),
    }
    with tempfile.TemporaryDirectory() as scratch:
        exports = Path(scratch, "exports")
        size = write_exports(exports, count)
        ours, mlflow, phoenix = (receive(name, python, exports, count) for name, python in peers.items())
        parts = floors(exports, Path(scratch), count + BATCH)
    ingest = f"Ingest until queryable, {size / count / 1000:.1f} KB spans in batches of {BATCH}"

    def beside(work: str, figure: str, unit: str, peer: str, limit: float | None) -> Row:
        theirs = {"MLflow": mlflow, "Phoenix": phoenix}[peer][figure]
        return Row(work=work, ours=ours[figure], unit=unit, peer=peer, theirs=theirs, limit=limit)

    part = partial(Row, unit="µs a span", peer="MLflow", theirs=mlflow["microseconds"])
    return [
        beside(ingest, "microseconds", "µs a span", "MLflow", 0.1),
        beside(ingest, "microseconds", "µs a span", "Phoenix", None),
        part(work="Its floor: only decode, scan for secrets and store the same rows", ours=parts["storing"]),
        part(work="Only redact and assemble the runs, in memory (CPU)", ours=parts["assembling"]),
        Row(work="The receiver's peak memory", ours=ours["megabytes"], unit="MB", limit=500),
        beside("On disk", "bytes", "bytes a span", "Phoenix", 0.2),
        beside(f"{count:,} spans into a dataframe", "dataframe", "s", "Phoenix", 0.01),
    ]


def receive(name: str, python: Path, exports: Path, count: int) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.ingest_servers", name, python, exports, str(count)]
    return json.loads(subprocess.run(loopback_only(command), cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)


def floors(exports: Path, folder: Path, count: int) -> dict[str, float]:
    """Microseconds a span for two parts of the receiver's work, each alone in this process."""
    config = Config(store=str(folder / "unused"), state=str(folder / "state"))
    bodies = [ExportBody(file.read_bytes()) for file in sorted(exports.iterdir())]
    redactor = Recorder(config, MemorySink()).redactor
    traces: dict[str, dict[str, MappedSpan]] = defaultdict(dict)
    for span in (
        span for body in bodies for part in SpanMapper(redactor).parts(read_body(body)) for span in part.spans
    ):
        traces[span.trace_id][span.key] = span

    def assembled() -> list[Record]:
        recorder = Recorder(config, MemorySink())
        return [row for spans in traces.values() for row in assemble(spans, recorder, [], NO_LABELS, over=True).records]

    def store(rows: list[Record]) -> float:
        start, place, each = time.perf_counter(), tempfile.mkdtemp(dir=folder), len(rows) // len(bodies) + 1
        with closing(Journal(Store(place))) as journal:
            for number, body in enumerate(bodies):
                list(read_body(body))
                redactor.suspects(body.data)
                journal.append(rows[number * each : (number + 1) * each], sync=True)
            Traces(place).sql("SELECT count(*) FROM spans")
            return time.perf_counter() - start

    rows = assembled()
    gc.freeze()  # as the receiver does, or each collection would go through all of these
    assembling, storing = best_of(assembled, rounds=3, clock=time.process_time), min(store(rows) for _ in range(3))
    return {"assembling": assembling / count * 1e6, "storing": storing / count * 1e6}


def write_exports(folder: Path, count: int) -> int:
    """One file of protobuf for each batch, and one more batch to warm up with. Returns the size of the former."""
    folder.mkdir()
    spans = list(agent_runs(count + BATCH))
    bodies = [encode_spans(spans[at : at + BATCH]).SerializeToString() for at in range(0, count + BATCH, BATCH)]
    for number, body in enumerate(bodies):
        (folder / f"{number:05}").write_bytes(body)
    return sum(map(len, bodies[1:]))


def agent_runs(count: int) -> Iterator[ReadableSpan]:
    """Runs of four model calls and three tool calls in the GenAI conventions, with content that is never repeated."""
    chance = random.Random(7)
    words = prose(chance, 300_000).split()
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("benchmark")
    instructions = prose(chance, 450)
    for _ in range(count // SPANS_IN_A_RUN + 1):
        _run(tracer, instructions, lambda length: " ".join(chance.choices(words, k=length // 6)))
        yield from exporter.get_finished_spans()
        exporter.clear()


def _run(tracer: Tracer, instructions: str, text: Callable[[int], str]) -> None:
    def message(role: str, **part: object) -> dict[str, object]:
        return {"role": role, "parts": [part]}

    schema = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
    tools = [{"type": "function", "name": it, "description": instructions[:80], "parameters": schema} for it in TOOLS]
    messages = [message("user", type="text", content=text(300))]
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support"}
    with tracer.start_as_current_span("invoke_agent support", attributes=agent):
        for step, tool in enumerate((*TOOLS, None)):
            call_id, arguments = f"toolu_{secrets.token_hex(12)}", {"query": text(60)}
            if tool is None:
                reply = message("assistant", type="text", content=text(500))
            else:
                reply = message("assistant", type="tool_call", id=call_id, name=tool, arguments=arguments)
            chat = {
                "gen_ai.operation.name": "chat",
                "gen_ai.provider.name": "anthropic",
                "gen_ai.request.model": "claude-sonnet-5-6",
                "gen_ai.response.id": f"msg_{secrets.token_hex(12)}",
                "gen_ai.response.finish_reasons": ["tool_call" if tool else "stop"],
                "gen_ai.usage.input_tokens": len(str(messages)) // 4,
                "gen_ai.usage.output_tokens": 40 + step,
                "gen_ai.system_instructions": json.dumps([{"type": "text", "content": instructions}]),
                "gen_ai.tool.definitions": json.dumps(tools),
                "gen_ai.input.messages": json.dumps(messages),
                "gen_ai.output.messages": json.dumps([reply]),
            }
            tracer.start_span("chat claude-sonnet-5-6", attributes=chat).end()
            if tool is not None:
                result = text(1100)
                execution = {
                    "gen_ai.operation.name": "execute_tool",
                    "gen_ai.tool.name": tool,
                    "gen_ai.tool.call.id": call_id,
                    "gen_ai.tool.call.arguments": json.dumps(arguments),
                    "gen_ai.tool.call.result": result,
                }
                tracer.start_span(f"execute_tool {tool}", attributes=execution).end()
                messages += [reply, message("tool", type="tool_call_response", id=call_id, response=result)]
