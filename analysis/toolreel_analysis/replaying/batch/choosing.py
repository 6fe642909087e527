"""Which runs a batch replays, and in what order."""

import sys
from contextlib import closing

from toolreel.workers import Worker
from toolreel_analysis.detect.reader import StoreReader
from toolreel_analysis.views.selection import Selection
from toolreel_analysis.views.sql import literal


def select_runs(traces: StoreReader, selection: Selection, app: str | None) -> tuple[list[str], int]:
    """The chosen runs that an application can replay, and how many others were left out. Named runs never are.

    With an application, a nested run is covered by the run around it, and another agent's run is not its business.
    """
    run_ids = list(sizes_of(traces, selection))
    if app is None or selection.run_ids or not run_ids:
        return run_ids, 0
    rows = traces.rows(f"SELECT run_id, parent_run_id, agent FROM ({selection.query()})")
    chosen = {row["run_id"] for row in rows}
    kept = {row["run_id"] for row in rows if row["parent_run_id"] not in chosen}
    if len({row["agent"] for row in rows}) > 1:
        name = _name_of_runs(app)
        its = traces.rows(f"SELECT run_id, root_run_id FROM spans WHERE kind = 'run' AND agent = {literal(name)}")
        roots = {row["root_run_id"] or row["run_id"] for row in its}
        around = {row["run_id"] for row in rows if row["agent"] == name or row["run_id"] in roots}
        kept = (kept & around) or kept
    return [run_id for run_id in run_ids if run_id in kept], len(run_ids) - len(kept)


def _name_of_runs(app: str) -> str | None:
    """An application that this process has not imported is kept out of it."""
    if app.rpartition(":")[0] in sys.modules:
        [name] = _load_and_name(app)
    else:
        with closing(Worker()) as worker:
            [name] = worker.stream(_load_and_name, app)
    return name


def _load_and_name(app: str) -> list[str | None]:
    from toolreel_analysis.replaying.driving.loading import load_app, run_name_of

    return [run_name_of(load_app(app))]


def sizes_of(traces: StoreReader, runs: Selection | list[str] | None) -> dict[str, int]:
    """The number of model calls in each run, oldest first, so that a chunk's runs lie close together in the store."""
    if runs == []:
        return {}
    selection = Selection(run_ids=runs) if isinstance(runs, list) else runs or Selection()
    query = f"SELECT run_id, model_calls FROM ({selection.query()}) ORDER BY started_at, run_id"
    sizes: dict[str, int] = dict(traces.tuples(query))
    if unknown := [run_id for run_id in selection.run_ids if run_id not in sizes]:
        known = traces.rows(f"SELECT run_id FROM ({Selection(run_ids=unknown).query()})")
        for run_id in sorted(set(unknown) - {row["run_id"] for row in known}):
            traces.run(run_id)  # raises, since the id is unknown and not merely filtered out
    return sizes
