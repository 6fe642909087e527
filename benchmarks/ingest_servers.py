"""Starts one receiver, feeds it and prints what it measured. It is run with nothing but loopback in reach."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import httpx2

from benchmarks.harness import TOOLREEL, best_of
from benchmarks.ingest import BATCH
from toolreel_analysis import Traces

PORT = "4318"
URL = f"http://127.0.0.1:{PORT}"
PATIENCE = 900
HEADERS = {"content-type": "application/x-protobuf", "x-mlflow-experiment-id": "0"}
QUIET = {
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
}
PHOENIX_DATAFRAME = f"""
import sys, time, pandas
from phoenix.client import Client
client, count = Client(base_url="{URL}"), int(sys.argv[1])
client.spans.get_spans_dataframe(limit=10, timeout=600)
start = time.perf_counter()
assert len(client.spans.get_spans_dataframe(limit=count, timeout=600)) == count
print(time.perf_counter() - start)
"""


class Server(NamedTuple):
    command: list[str | Path]
    count: Callable[[], int]
    dataframe: Callable[[int], float] | None = None


def toolreel(_: Path, data: Path) -> Server:
    traces = Traces(data / "traces")

    def dataframe(count: int) -> float:
        return best_of(lambda: Traces(data / "traces").sql(f"FROM spans LIMIT {count}"), rounds=3)

    command = [*TOOLREEL, "serve", "--store", data / "traces", "--port", PORT]
    return Server(command, lambda: traces.sql("SELECT count(*) FROM spans").item(), dataframe)


def mlflow(python: Path, data: Path) -> Server:
    options = ["--backend-store-uri", f"sqlite:///{data}/mlflow.db", "--host", "127.0.0.1", "--port", PORT]
    return Server([python, "-m", "mlflow", "server", "--workers", "1", *options], lambda: rows(data / "mlflow.db"))


def phoenix(python: Path, data: Path) -> Server:
    def dataframe(count: int) -> float:
        command = [python, "-c", PHOENIX_DATAFRAME, str(count)]
        return float(subprocess.run(command, env=environment(data), stdout=subprocess.PIPE, check=True).stdout)

    return Server([python, "-m", "phoenix.server.main", "serve"], lambda: rows(data / "phoenix.db"), dataframe)


def rows(database: Path) -> int:
    """The peers' spans are counted in their databases, which is quicker for them than their own APIs."""
    with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True, timeout=60)) as connection:
        return connection.execute("SELECT count(*) FROM spans").fetchone()[0]


def environment(data: Path) -> dict[str, str]:
    place = {"PHOENIX_WORKING_DIR": str(data), "PHOENIX_HOST": "127.0.0.1", "PHOENIX_PORT": PORT}
    return {"PATH": os.environ["PATH"], "HOME": str(data.parent), **QUIET, **place}


def ingest(server: Server, process: subprocess.Popen[bytes], bodies: list[bytes], total: int) -> float:
    """Seconds from the first byte until a query counts `total` spans. One batch is sent at a time."""
    start = time.perf_counter()

    def wait(seconds: float) -> None:
        if process.poll() is not None or time.perf_counter() - start > PATIENCE:
            raise RuntimeError(f"{server.command} has stopped, or has not stored every span")
        time.sleep(seconds)

    with httpx2.Client(timeout=PATIENCE, trust_env=False) as client:

        def is_accepted(body: bytes) -> bool:
            with suppress(httpx2.ConnectError):
                response = client.post(f"{URL}/v1/traces", content=body, headers=HEADERS)
                return response.status_code not in (429, 503) and response.raise_for_status().is_success
            return False

        for body in bodies:
            while not is_accepted(body):
                wait(0.2)
    while server.count() < total:
        wait(0.2)
    return time.perf_counter() - start


def peak_megabytes(pid: int) -> float:
    """Of a process and its children, each at its own peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    children = [child for task in Path(f"/proc/{pid}/task").glob("*/children") for child in task.read_text().split()]
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6 + sum(map(peak_megabytes, map(int, children)))


def main(name: str, python: str, exports: str, spans: str) -> None:
    count = int(spans)
    warm_up, *bodies = (file.read_bytes() for file in sorted(Path(exports).iterdir()))
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "data")
        data.mkdir()
        server = {"toolreel": toolreel, "mlflow": mlflow, "phoenix": phoenix}[name](Path(python), data)
        quiet = subprocess.DEVNULL
        with subprocess.Popen(
            server.command, cwd=scratch, env=environment(data), stdout=quiet, stderr=quiet, start_new_session=True
        ) as process:
            try:
                ingest(server, process, [warm_up], BATCH)
                figures = {"microseconds": ingest(server, process, bodies, BATCH + count) / count * 1e6}
                figures["megabytes"] = peak_megabytes(process.pid)
                if server.dataframe:
                    figures["dataframe"] = server.dataframe(count)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGTERM)
        kept = [file for file in data.rglob("*") if file.is_file() and not file.name.endswith(("-wal", "-shm"))]
        figures["bytes"] = sum(file.stat().st_size for file in kept) / (BATCH + count)
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
