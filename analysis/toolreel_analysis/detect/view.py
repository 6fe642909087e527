"""The views `findings`, `occurrences` and `issues`, and the other ways in to the detectors."""

import threading
from collections.abc import Collection, Iterable, Sequence
from typing import Any, get_args

import msgspec

from toolreel.config import Config
from toolreel.store.records import Record
from toolreel.store.snapshot import Snapshot
from toolreel.values.codec import dumps
from toolreel_analysis.detect.cache import Cache, cache_folder, open_cache, versions
from toolreel_analysis.detect.catalog import load_detectors, split
from toolreel_analysis.detect.format_1_marks import migrating_marks
from toolreel_analysis.detect.judging import choose, judge
from toolreel_analysis.detect.marks import read_marks
from toolreel_analysis.detect.shards import ShardMap, map_on_threads
from toolreel_analysis.detect.terms import Severity
from toolreel_analysis.views.connection import Connection, connect, run_scripts
from toolreel_analysis.views.reader import SpanReader
from toolreel_analysis.views.recording import Recording
from toolreel_analysis.views.rows import json_rows
from toolreel_analysis.views.sql import literal, parquet

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
GRAVEST_FIRST = f"list_position({literal(SEVERITIES)}, severity) DESC"
WORST_FIRST = f"{GRAVEST_FIRST}, detector, started_at DESC, run_id, finding_id"
"""An ORDER BY clause over `findings`."""

_FINDING = """
finding_id, detector, severity, run_id, span_id, tool, summary, evidence, fix, related, details, 'open' AS status,
agent, conversation_id, started_at, date, issue_id
"""

# Among thousands of runs even a rare answer recurs, so an error of low severity needs one run in a thousand, up to ten.
_LOAD = """
CREATE TABLE _found_{version} AS
WITH found AS MATERIALIZED (FROM {found})
SELECT
    * EXCLUDE (tags, across_runs, min_runs), min_runs ISNULL AS is_finding,
    list_position({severities}, severity) AS gravity, coalesce(started_at, date::TIMESTAMPTZ) AS seen_at,
    coalesce(tags ->> {customer_tag}, tags ->> ({customer_tag} || '_id')) AS customer,
    try_cast(details ->> 'wasted_cost_usd' AS DOUBLE) AS wasted_usd
FROM found
WHERE min_runs ISNULL OR issue_id IN (
    SELECT issue_id FROM found WHERE min_runs NOTNULL GROUP BY issue_id
    HAVING count(DISTINCT run_id) >= greatest(min(min_runs),
        if(bool_and(severity = 'low'), (SELECT least(count(DISTINCT run_id) / 1000, 10) FROM {survey}), 0))
)
ORDER BY {order};

CREATE TABLE _traffic_{version} AS
SELECT date_trunc('hour', started_at::TIMESTAMP)::TIMESTAMPTZ AS hour, count(*) AS runs
FROM (SELECT min(started_at) AS started_at FROM {survey} WHERE started_at NOTNULL GROUP BY run_id)
GROUP BY hour
"""

_SOURCES = """
CREATE OR REPLACE TEMP VIEW _detected AS FROM _found_{version};
CREATE OR REPLACE TEMP VIEW _traffic AS FROM _traffic_{version};

CREATE OR REPLACE TEMP TABLE _finding_marks AS
SELECT key AS finding_id, unnest(value)
FROM (SELECT unnest(map_entries({findings}::JSON::MAP(VARCHAR, STRUCT(status VARCHAR, times BIGINT, gravity INTEGER))),
    max_depth := 2));

CREATE OR REPLACE TEMP TABLE _issue_marks AS
SELECT key AS issue_id, unnest(value)
FROM (SELECT unnest(map_entries({issues}::JSON::MAP(VARCHAR, STRUCT(status VARCHAR, gravity INTEGER,
    marked_at TIMESTAMPTZ, last_started_at TIMESTAMPTZ, covered MAP(VARCHAR, BIGINT[])))), max_depth := 2));

CREATE OR REPLACE TEMP TABLE _covered AS
SELECT issue_id, key AS finding_id, value[1] AS times, value[2] AS gravity
FROM (SELECT issue_id, unnest(map_entries(covered), max_depth := 2) FROM _issue_marks)
"""

_loading = threading.Lock()


def attach_findings(traces: SpanReader, cursor: Connection) -> None:
    """Make the views visible on a cursor of these traces, judging first whatever is new."""
    _attach(traces, cursor, map_on_threads)


def detect(traces: SpanReader, *, map_shards: ShardMap = map_on_threads) -> dict[str, str]:
    """Bring the findings up to date now, and say why each detector that did not run was skipped.

    Args:
        traces: The store. Any query of its `findings` does the same work when there is some to do.
        map_shards: What applies a function to each shard, for instance on a cluster.
    """
    return traces.read(lambda cursor: _attach(traces, cursor, map_shards))


def findings_of(
    data: Recording | Sequence[Record], config: Config, *, only: Collection[str] | None = None
) -> list[dict[str, Any]]:
    """The findings in one recording or in any records, worst first, as JSON values. No store, cache or mark is used.

    Planning a detector's query takes longer than running it on a few runs, so name in `only` those that matter.
    """
    records: Sequence[Record] = [*data.entries, *data.spans] if isinstance(data, Recording) else data
    wanted, _ = split(load_detectors(config), lambda it: it.min_runs is None and (only is None or it.name in only))
    with connect(Snapshot.of(records), config) as connection:
        judge(connection, choose(connection, wanted)[0])
        return list(json_rows(connection.sql(f"SELECT {_FINDING} FROM _found ORDER BY {WORST_FIRST}")))


def erase_runs(config: Config, run_ids: Iterable[str]) -> None:
    """Remove what the cache holds of these runs. Other runs' findings may quote them, so all of it goes."""
    if any(run_ids) and cache_folder(config).is_dir():
        with open_cache(cache_folder(config)) as cache:
            cache.clear()


def _attach(traces: SpanReader, cursor: Connection, map_shards: ShardMap) -> dict[str, str]:
    """Cursors on one snapshot share a database, and so one loaded copy of its findings."""
    snapshot, config, detectors = traces.snapshot(), traces.config, load_detectors(traces.config)
    version = "_".join(versions(snapshot, config, detectors))
    is_stored = traces.pinned is None
    with _loading:
        cursor.execute("CREATE TABLE IF NOT EXISTS _loaded (name VARCHAR, skipped MAP(VARCHAR, VARCHAR))")
        if loaded := cursor.execute(f"SELECT skipped FROM _loaded WHERE name = '{version}'").fetchall():
            skipped: dict[str, str] = loaded[0][0]
        else:
            with open_cache(cache_folder(config) if is_stored and traces.store.exists() else None) as cache:
                with migrating_marks(cursor, cache, config):
                    skipped = cache.refresh(cursor, snapshot, config, detectors, map_shards).skipped
                _load(cursor, cache, config, version)
            cursor.execute(f"INSERT INTO _loaded VALUES ('{version}', {literal(dumps(skipped))}::JSON)")
    marks = read_marks(config)
    findings, issues = (literal(msgspec.json.encode(part).decode()) for part in (marks.findings, marks.issues))
    cursor.execute(_SOURCES.format(version=version, findings=findings, issues=issues))
    run_scripts(cursor, __package__, "occurrences.sql", "issues.sql")
    return skipped


def _load(cursor: Connection, cache: Cache, config: Config, version: str) -> None:
    duplicates = config.detectors.get("duplicate_write", {})
    cursor.execute(
        _LOAD.format(
            version=version,
            found=parquet(str(cache.findings)),
            survey=parquet(str(cache.survey)),
            severities=literal(SEVERITIES),
            customer_tag=literal(duplicates.get("customer_tag", "customer")),
            order=WORST_FIRST,
        )
    )
