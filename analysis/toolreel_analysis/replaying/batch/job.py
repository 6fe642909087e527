"""Replays a chunk of runs in a subprocess, and carries on in a new one past a run that crashes or hangs."""

import dataclasses
import functools
import importlib
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from toolreel.config import Config
from toolreel.errors import ToolreelError
from toolreel.spans.cost import load_prices
from toolreel.workers import Lost, Worker
from toolreel_analysis.replaying.driving.loading import App, load_app
from toolreel_analysis.replaying.engine import Player, widened
from toolreel_analysis.replaying.findings import compare_findings, may_differ
from toolreel_analysis.replaying.options import Options
from toolreel_analysis.replaying.result import ReplayResult
from toolreel_analysis.traces.recording import Recording
from toolreel_analysis.traces.traces import Traces

_KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY")  # a client wants one, even if it will send nothing

_thread = threading.local()
"""Its `job` and `worker`: a subprocess is kept from chunk to chunk, since importing the application is slow."""
_workers: dict[str, list[Worker]] = {}


class Chunk(NamedTuple):
    run_ids: list[str]
    max_cost: float
    """Its share of what is left to spend."""


@dataclass(frozen=True, kw_only=True)
class Job:
    """A picklable function of a chunk. It may be called on any thread, or on any node that has the store."""

    id: str
    config: Config
    app: str | None
    options: Options
    timeout: float

    def __call__(self, chunk: Chunk) -> list[ReplayResult]:
        results: dict[str, ReplayResult] = {}
        while waiting := [run_id for run_id in chunk.run_ids if run_id not in results]:
            self._supervise(chunk._replace(run_ids=waiting), results)
        return [results[run_id] for run_id in chunk.run_ids]

    def here(self, traces: Traces, chunk: Chunk) -> list[ReplayResult]:
        """The same in this process, with no protection from a crash or a hang."""
        messages = self._replay(chunk, traces, self.app and load_app(self.app))
        return list({it.run_id: it for it in messages if isinstance(it, ReplayResult)}.values())

    def close(self) -> None:
        """End this process's workers for the job."""
        for worker in _workers.pop(self.id, ()):
            worker.close()

    def _supervise(self, chunk: Chunk, results: dict[str, ReplayResult]) -> None:
        if (previous := getattr(_thread, "job", None)) is None or previous.id != self.id:
            if previous is not None:  # on a cluster, nobody says when a job is over
                previous.close()
            _thread.job, _thread.worker = self, Worker()
            _workers.setdefault(self.id, []).append(_thread.worker)
        worker: Worker = _thread.worker
        begun: str | None = None

        def patience() -> float | None:
            return self.timeout if begun else None

        try:
            for message in worker.stream(self._in_worker, chunk, patience):
                begun = message if isinstance(message, str) else None
                if isinstance(message, ReplayResult):
                    results[message.run_id] = message
        except Lost as lost:
            worker.close()
            _thread.job = None
            if begun is None or self.id not in _workers:
                raise ToolreelError(f"A replay worker failed outside any run: {lost}") from None
            results[begun] = self._failure(begun, f"the replay was lost: {lost}")
            results[begun].spent_usd = chunk.max_cost if self.options.calls_model else 0  # it may have spent it all

    def _in_worker(self, chunk: Chunk) -> Iterator[str | ReplayResult]:
        for name in () if self.options.calls_model else _KEYS:
            os.environ.setdefault(name, "replay")
        return self._replay(chunk, *_prepared(msgspec.json.encode(self.config), self.app))

    def _replay(self, chunk: Chunk, traces: Traces, app: App) -> Iterator[str | ReplayResult]:
        """Each run's id as it begins and its result as it ends, and that again if its findings may have changed."""
        options = dataclasses.replace(self.options, max_cost=chunk.max_cost)
        changed: list[tuple[Recording, ReplayResult]] = []
        recordings = {recording.run_id: recording for recording in traces.recordings(chunk.run_ids)}
        for run_id in chunk.run_ids:
            if run_id not in recordings:
                yield self._failure(run_id, "the run is no longer in the store")
                continue
            recording = widened(traces, recordings.pop(run_id), app)
            yield run_id
            try:
                result = Player(app, self.config, options, {}).play(recording, run_id)
            except Exception as error:
                result = self._failure(run_id, f"the replay failed with {type(error).__name__}", str(error))
            changed += [(recording, result)] * may_differ(result)
            yield result.without_records()
        compare_findings(changed, self.config, attempt=options.attempt)
        yield from (result.without_records() for _, result in changed)

    def _failure(self, run_id: str, cause: str, detail: str = "") -> ReplayResult:
        reason = f"{cause}: {detail}" if detail else cause
        return ReplayResult(run_id=run_id, verdict="unreplayable", cause=cause, reason=reason, mode=self.options.mode)


@functools.cache
def _prepared(config: bytes, app: str | None) -> tuple[Traces, App]:
    """Everything slow is done before the first run's time limit starts."""
    load_prices()
    if app is None:
        importlib.import_module("anthropic")
    return Traces(config=msgspec.json.decode(config, type=Config)), app and load_app(app)
