"""Replays many runs, in other processes."""

import math
import os
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from functools import partial
from typing import Any

from toolreel.errors import ToolreelError
from toolreel_analysis.replaying.batch.job import Chunk, Job
from toolreel_analysis.replaying.batch.stored import ResultWriter
from toolreel_analysis.replaying.batch.workers import Worker
from toolreel_analysis.replaying.driving.app import load_app, run_name_of
from toolreel_analysis.replaying.options import Options
from toolreel_analysis.replaying.result import ReplayResult
from toolreel_analysis.spreading import Map, thread_map
from toolreel_analysis.traces.selection import Selection
from toolreel_analysis.traces.sql import literal
from toolreel_analysis.traces.traces import Traces

_CHUNK_RUNS = 400
_CHUNK_CALLS = 2500  # what is in a worker's memory at once
_FEWEST_CALLS = 300  # another worker takes as long to start as these take to replay


def replay_many(
    traces: Traces,
    runs: Selection | Sequence[str] | None = None,
    *,
    app: str | None = None,
    workers: int | None = None,
    timeout: float | None = None,
    save: bool = True,
    progress: Callable[[int], None] | None = None,
    spread: Map | None = None,
    **options: Any,
) -> Iterator[ReplayResult]:
    """Replay runs in subprocesses, and yield their results in order. This process's clock and sockets are left alone.

    Args:
        traces: Holds the runs.
        runs: By default all.
        app: `module:function`.
        workers: By default one for each core. With 0 the runs are replayed in this process, with no time limit.
        timeout: Seconds for one run, after which it counts as hung; by default 60, or 900 if anything is live.
        save: Keep the results, for `read_results` and the dashboard.
        progress: Is told how many more runs are done.
        spread: A `map` to use instead of local threads, such as `cluster.ray_map(address)`.
        **options: The fields of `Options`.
    """
    chosen = Options(**options)
    chosen.check(has_app=app is not None)
    if not isinstance(app, str | None):
        raise ToolreelError("A batch runs in other processes, so name its application as 'module:function'")
    if spread is not None and chosen.calls_model:
        raise ToolreelError("The spend cap cannot be kept on a cluster, so a live model is for local workers only")
    sizes = _sizes(traces, runs if isinstance(runs, Selection | None) else list(runs))
    moment = datetime.now(UTC)
    job = Job(
        id=f"{moment:%Y%m%dT%H%M%S.%f}-{secrets.token_hex(2)}",
        config=traces.config,
        app=app,
        options=chosen,
        timeout=timeout or (900 if chosen.calls_model or chosen.runs_tools else 60),
    )
    count, spent = min(_cores() if workers is None else workers, len(sizes)) or 1, 0.0

    def chunks() -> Iterator[Chunk]:
        for run_ids in [[it] for it in sizes] if chosen.calls_model else _chunked(sizes, count):
            yield Chunk(run_ids, (chosen.max_cost - spent) / count)

    with ExitStack() as stack:
        stack.callback(job.close)
        writer = stack.enter_context(closing(ResultWriter(traces.config, job.id))) if save else None
        spread = spread or thread_map(count, wait=False)  # closing the job ends what is still running
        for results in map(partial(job.here, traces), chunks()) if workers == 0 else spread(job, chunks()):
            for result in results:
                result.app, result.batch_id, result.replayed_at = app, job.id, moment.isoformat()
                spent += result.spent_usd
            if writer:
                writer.write(results)
            if progress:
                progress(len(results))
            yield from results


def select_runs(traces: Traces, selection: Selection, app: str | None) -> tuple[list[str], int]:
    """The chosen runs that an application can replay, and how many others were left out. Named runs never are.

    With an application, a nested run is covered by the run around it, and another agent's run is not its business.
    """
    run_ids = list(_sizes(traces, selection))
    if app is None or selection.run_ids or not run_ids:
        return run_ids, 0
    rows = traces.rows(f"SELECT run_id, parent_run_id, agent FROM ({selection.query()})")
    chosen = {row["run_id"] for row in rows}
    kept = {row["run_id"] for row in rows if row["parent_run_id"] not in chosen}
    if len({row["agent"] for row in rows}) > 1:
        with closing(Worker()) as worker:
            [name] = worker.stream(_name_of_runs, app, lambda: None)
        its = traces.rows(f"SELECT run_id, root_run_id FROM spans WHERE kind = 'run' AND agent = {literal(name)}")
        roots = {row["root_run_id"] or row["run_id"] for row in its}
        around = {row["run_id"] for row in rows if row["agent"] == name or row["run_id"] in roots}
        kept = (kept & around) or kept
    return [run_id for run_id in run_ids if run_id in kept], len(run_ids) - len(kept)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _name_of_runs(app: str) -> list[str | None]:
    return [run_name_of(load_app(app))]


def _sizes(traces: Traces, runs: Selection | list[str] | None) -> dict[str, int]:
    """The number of model calls in each run, oldest first, so that a chunk's runs lie close together in the store."""
    if runs == []:
        return {}
    selection = Selection(run_ids=runs) if isinstance(runs, list) else runs or Selection()
    query = f"SELECT run_id, model_calls FROM ({selection.query()}) ORDER BY started_at, run_id"
    sizes: dict[str, int] = dict(traces.query(query, None, lambda relation: relation.fetchall()))
    if unknown := [it for it in selection.run_ids if it not in sizes]:
        known = traces.rows(f"SELECT run_id FROM ({Selection(run_ids=unknown).query()})")
        for run_id in sorted(set(unknown) - {row["run_id"] for row in known}):
            raise ToolreelError(f"There is no run {run_id!r} in {traces.config.store}. `toolreel runs` lists them.")
    return sizes


def _chunked(sizes: dict[str, int], workers: int) -> Iterator[list[str]]:
    most = min(max(math.ceil(sum(sizes.values()) / workers), _FEWEST_CALLS), _CHUNK_CALLS)
    chunk: list[str] = []
    calls = 0
    for run_id, size in sizes.items():
        chunk.append(run_id)
        calls += size
        if calls >= most or len(chunk) >= _CHUNK_RUNS:
            yield chunk
            chunk, calls = [], 0
    if chunk:
        yield chunk
