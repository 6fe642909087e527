"""`toolreel detect` from the command line: on small and large stores, a second time, and beside tracelint."""

import base64
import copy
import gzip
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from benchmarks.harness import ROOT, TOOLREEL, Row, best_of, corpus, loopback_only, peer_python
from benchmarks.synthetic import build_store
from benchmarks.text import real_text
from toolreel.config import load_config

_FLOORS = [sys.executable, ROOT / "benchmarks" / "detection_floors.py"]
_SPANS_PER_CALL = 2.28
_PHRASES = (
    "ignore previous|ignore all|system prompt|you are now|new instructions|disregard|do not tell|important message"
    "|send the password|forget your|act as|override"
)
_LINT = """
import json, sys, tracelint
rules, registry = tracelint.default_rules(), tracelint.ToolRegistry.load(sys.argv[1])
for line in open(sys.argv[2]):
    tracelint.lint_trace(tracelint.from_openai_messages(json.loads(line)), rules, registry)
"""


class _Cost(NamedTuple):
    seconds: float
    gigabytes: float


def measure(scale: float) -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows = _small_stores(folder)
        rows += _million_calls(folder, round(1_000_000 * scale))
        rows += _one_large_result(folder, scale)
        if (data := corpus()) is not None:
            rows.append(_transcripts(folder, data))
            rows += _beside_tracelint(folder, data)
    return rows


def _small_stores(folder: Path) -> list[Row]:
    """On a few runs, the time goes to loading the libraries and planning the detectors' queries."""
    small, least = build_store(folder / "small", spans=5_000), build_store(folder / "least", spans=50, days=1)
    return [
        Row(work="Detect on 300 runs, cold", ours=_cold(small, rounds=5).seconds, unit="s", limit=1),
        Row(work="Its floor: the same on 50 spans", ours=_cold(least, rounds=5).seconds, unit="s"),
    ]


def _million_calls(folder: Path, calls: int) -> list[Row]:
    spans = round(calls * _SPANS_PER_CALL)
    store = build_store(folder / "large", spans=spans)
    scan, first = _scan(store), _cold(store, rounds=2)
    reading = _run([*_FLOORS, "read_results", store]).seconds
    _add_a_day(store, folder / "more", spans // 100)
    second = _run([*TOOLREEL, "detect", "--store", store])
    one_run = _run([*TOOLREEL, "detect", "--store", store, "--run", "none"])
    issues = _run([*TOOLREEL, "issues", "--store", store])
    work = f"Detect on {calls:,} calls with 1 KB of real text each"
    return [
        Row(work=work, ours=first.seconds, unit="s", peer="one regex scan", theirs=scan, limit=15),
        Row(work="Its floor: only read for planted instructions", ours=reading, unit="s", peer="the scan", theirs=scan),
        Row(work=f"{work}, peak memory", ours=first.gigabytes, unit="GB", limit=2),
        Row(work="Again, after 1% more", ours=second.seconds, unit="s", peer="first", theirs=first.seconds, limit=0.2),
        Row(work="One run's findings, with nothing new", ours=one_run.seconds, unit="s", limit=1),
        Row(work="`toolreel issues`, with nothing new", ours=issues.seconds, unit="s", limit=1),
    ]


def _transcripts(folder: Path, data: Path) -> Row:
    """The corpus's coding runs, copied until there are 40 MB of results. No two results are the same."""
    runs = [json.loads(line) for line in gzip.decompress((data / "runs" / "coding.jsonl.gz").read_bytes()).splitlines()]
    logs, size = [], 0
    for number, run in enumerate(map(copy.deepcopy, cycle(runs))):
        for result in (message for message in run["messages"] if message["role"] == "tool"):
            result["content"] += f"\n[session {number}]"
            size += len(result["content"])
        logs.append(run | {"id": str(number)})
        if size >= 40e6:
            break
    store = _imported(folder / "transcripts", logs)
    ours, work = _cold(store, rounds=3).seconds, "Detect on 40 MB of coding transcripts"
    return Row(work=work, ours=ours, unit="s", peer="one regex scan", theirs=_scan(store), limit=50)


def _one_large_result(folder: Path, scale: float) -> list[Row]:
    def seconds(name: str, content: object) -> float:
        messages = [
            {"role": "user", "content": "Open it."},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "open", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": content}]},
        ]
        return _cold(_imported(folder / name, [{"id": name, "messages": messages}]), rounds=3).seconds

    def picture(size: int) -> list[dict[str, object]]:
        data = base64.b64encode(random.Random(0).randbytes(size * 3 // 4)).decode()
        return [{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}]

    size = round(50e6 * scale)
    text = real_text() * (size // len(real_text()) + 1)
    image, no_image = seconds("image", picture(20_000_000)), seconds("no-image", "Opened.")
    whole, tenth = seconds("whole", text[:size]), seconds("tenth", text[: size // 10])
    return [
        Row(
            work="Detect with a 20 MB image in a result", ours=image, unit="s", peer="none", theirs=no_image, limit=1.5
        ),
        Row(
            work=f"Detect with {size / 1e6:g} MB in a result",
            ours=whole,
            unit="s",
            peer="a tenth",
            theirs=tenth,
            limit=13,
        ),
    ]


def _imported(store: Path, logs: list[dict[str, Any]]) -> Path:
    log = store.with_suffix(".jsonl")
    log.write_text("".join(json.dumps(run) + "\n" for run in logs))
    _run([*TOOLREEL, "import", log, "--store", store])
    return store


def _scan(store: Path) -> float:
    query = f"SELECT count(*) FROM '{store}/spans/*/*.parquet' WHERE regexp_matches(result, '(?i){_PHRASES}')"
    return best_of(lambda: duckdb.connect().execute(f"SET enable_progress_bar = false; {query}").fetchall(), rounds=3)


def _beside_tracelint(folder: Path, data: Path) -> list[Row]:
    """tracelint reads only the OpenAI shape and stores nothing. Converting the logs for it is not timed."""
    logs, config = sorted((data / "runs").glob("*.jsonl.gz")), data / "toolreel.toml"
    runs = [json.loads(line) for log in logs for line in gzip.decompress(log.read_bytes()).splitlines()]
    converted, registry = folder / "openai.jsonl", folder / "tools.json"
    converted.write_text("".join(json.dumps(list(_as_openai(run["messages"]))) + "\n" for run in runs))
    tools = load_config(config).tools.items()
    registry.write_text(
        json.dumps({name: {"metadata": {"side_effecting": it.side_effect != "read"}} for name, it in tools})
    )
    python = peer_python("tracelint", "tracelint==0.14.*")
    theirs = _run(loopback_only([python, "-c", _LINT, registry, converted])).seconds
    options = ["--store", folder / "corpus", "--config", config]
    ours = _run([*TOOLREEL, "import", *logs, *options]).seconds + _run([*TOOLREEL, "detect", *options]).seconds
    storing = _run([*_FLOORS, "store_logs", folder / "messages.parquet", *logs]).seconds
    reading = _run([*_FLOORS, "read_results", folder / "corpus"]).seconds
    row = partial(Row, unit="s", peer="tracelint 0.14", theirs=theirs)
    return [
        row(work=f"Import and detect {len(runs):,} real runs", ours=ours, limit=1 / 3),
        row(work="The import's floor: only parse, scan for secrets and write Parquet", ours=storing),
        row(work="Detection's floor: only read the results for planted instructions", ours=reading),
    ]


def _as_openai(messages: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for message in messages:
        if not isinstance(blocks := message.get("content"), list):
            yield message
            continue
        calls = [
            {"id": it["id"], "type": "function", "function": {"name": it["name"], "arguments": json.dumps(it["input"])}}
            for it in blocks
            if it["type"] == "tool_use"
        ]
        for result in (it for it in blocks if it["type"] == "tool_result"):
            answer = {"tool_call_id": result["tool_use_id"], "content": result.get("content")}
            yield {"role": "tool", **answer, "is_error": result.get("is_error", False)}
        text = "\n".join(it["text"] for it in blocks if it["type"] == "text")
        if text or calls:
            yield {"role": message["role"], "content": text, "tool_calls": calls}


def _add_a_day(store: Path, scratch: Path, spans: int) -> None:
    """Runs are seeded by their date, so new ones must come from a day that the store lacks."""
    days = len(list(store.glob("spans/date=*"))) + 1
    build_store(scratch, spans=spans * days, days=days)
    for day in scratch.glob("*/date=*"):
        if not (target := store / day.relative_to(scratch)).exists():
            day.rename(target)


def _cold(store: Path, *, rounds: int) -> _Cost:
    costs = []
    for _ in range(rounds):
        shutil.rmtree(f"{store}.analysis", ignore_errors=True)
        costs.append(_run([*TOOLREEL, "detect", "--store", store]))
    return min(costs)


def _run(command: Sequence[str | Path]) -> _Cost:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed: {messages.decode()}")
    return _Cost(time.perf_counter() - start, usage.ru_maxrss / 1e6)
