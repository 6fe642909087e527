"""`toolreel pin`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolreel.errors import ToolreelError
from toolreel_analysis.cli.options import (
    AgentOption,
    ConfigOption,
    FindingOption,
    FormatOption,
    SinceOption,
    StoreOption,
    TagOption,
    UntilOption,
    WhereOption,
    open_traces,
)
from toolreel_analysis.cli.output import print_rows, progress, say
from toolreel_analysis.traces import Traces
from toolreel_analysis.views.recording import Recording
from toolreel_analysis.views.selection import Selection, parse_tags

if TYPE_CHECKING:
    from toolreel_analysis.pinning import Forbidden


def command(
    run_ids: Annotated[list[str] | None, typer.Argument(metavar="[RUN_ID]...", help="The runs to pin.")] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
    output: FormatOption = "table",
    since: SinceOption = None,
    until: UntilOption = None,
    agent: AgentOption = None,
    tag: TagOption = None,
    finding: FindingOption = None,
    where: WhereOption = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the newest so many.")] = None,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the files go.")] = Path("tests/pins"),
    app: Annotated[str | None, typer.Option(metavar="MODULE:NAME", help="The code that the tests run.")] = None,
    forbid: Annotated[
        list[str] | None, typer.Option(metavar="DETECTOR", help="An incident: fail while this detector flags it.")
    ] = None,
    at_most: Annotated[
        list[str] | None, typer.Option(metavar="TOOL=N", help="An incident: fail while the tool is called more often.")
    ] = None,
    as_recorded: Annotated[
        bool, typer.Option("--as-recorded", help="Expect a run to stay as it is, though it has a fault.")
    ] = False,
    ignore: Annotated[list[str] | None, typer.Option(metavar="PATH", help="Let this part of a request differ.")] = None,
    unwrapped: Annotated[
        list[str] | None,
        typer.Option(metavar="TOOL", help="Hand this tool's calls to the code, though it has no wrapper."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a run's earlier pin.")] = False,
) -> None:
    """Write runs as files that pytest replays, with personal data replaced."""
    from toolreel_analysis.pinning import pin_text
    from toolreel_analysis.pinning.folder import place_for
    from toolreel_analysis.pinning.pin import replaced_in

    selection = Selection(
        run_ids=run_ids or (), since=since, until=until, agent=agent, tags=parse_tags(tag), finding=finding, where=where
    )
    if selection == Selection() and limit is None:
        raise ToolreelError("Say which runs to pin: by id, or with --since, --tag, --finding, --where or --limit.")
    if app is not None and not re.fullmatch(r"[^:\s]+:[\w.]+", app):
        raise ToolreelError(f"--app is given as MODULE:NAME, such as service.chat:handle, not {app!r}")
    traces, forbidden = open_traces(store, config), _forbidden(forbid or [], at_most or [])
    if as_recorded and forbidden:
        raise ToolreelError("--as-recorded expects a run to stay as it is, so it goes without --forbid and --at-most.")
    chosen, rows = _chosen(traces, selection, limit), []
    files: dict[str, dict[str, str]] = {}  # by run id, since an incident's pin may hold the turns before it
    with progress("Pinning", len(chosen)) as advance:
        for recording in traces.recordings(chosen):
            row = {"run_id": recording.run_id, "status": "pinned", "file": None, "replaced": None}
            try:
                if recording.run_id not in files:
                    whole, rules = (recording, None) if as_recorded else _incident(traces, recording, forbidden)
                    text = pin_text(
                        whole,
                        traces.config,
                        app=app,
                        ignore=ignore or (),
                        unwrapped=unwrapped or (),
                        forbid=rules,
                        as_recorded=rules is None,
                    )
                    _write(path := place_for(text, out), text, force=force)
                    earlier = {span.run_id for span in whole.spans} - {span.run_id for span in recording.spans}
                    written = {"file": str(path), "replaced": replaced_in(text)}
                    files |= dict.fromkeys([recording.run_id, *earlier], written)
                rows.append(row | files[recording.run_id])
            except ToolreelError as error:
                say(f"toolreel: {recording.run_id} was not pinned: {error}")
                rows.append(row | {"status": "refused"})
            advance(1)
    print_rows(rows, output, ("run_id", "status", "file", "replaced"))
    if any(row["status"] == "refused" for row in rows):
        raise typer.Exit(2)
    say("A name in prose is found only where the words around it introduce it, so read a pin before you commit it.")
    say(f"Run {'it' if len(rows) == 1 else 'them'} with: pytest {out}")
    if app is None:
        say("No --app was given, so name the code to run as toolreel_app among pytest's settings.")


def _incident(
    traces: Traces, recording: Recording, forbidden: "Forbidden | None"
) -> "tuple[Recording, Forbidden | None]":
    """What to pin, and what it must not do again: what was asked for, or else the run's own faults."""
    from toolreel_analysis.pinning.faults import default_incident, faults_of, whole_incident

    if forbidden is not None:
        return whole_incident(traces, recording, forbidden), forbidden
    if not (faults := faults_of(traces, recording)):
        return recording, None
    whole, forbidden = default_incident(traces, recording, faults)
    say(
        f"{recording.run_id} is pinned as an incident, which fails until this is fixed: "
        f"{', '.join(forbidden.findings)}. Choose findings with --forbid, or keep the run as is with --as-recorded."
    )
    return whole, forbidden


def _forbidden(findings: list[str], limits: list[str]) -> "Forbidden | None":
    from toolreel_analysis.pinning import Forbidden

    calls = {}
    for limit in limits:
        if not (match := re.fullmatch(r"\s*(\S+?)\s*=\s*(\d{1,9})\s*", limit)):
            raise ToolreelError(f"--at-most is given as TOOL=N, such as issue_refund=1, not {limit!r}")
        calls[match[1]] = int(match[2])
    return Forbidden(findings=tuple(findings), at_most=calls) if findings or calls else None


def _chosen(traces: Traces, selection: Selection, limit: int | None) -> list[str]:
    """A nested run is pinned as part of the run around it, unless it is named."""
    outermost = "run_id" if selection.run_ids else "coalesce(root_run_id, run_id)"
    rows = traces.rows(f"""
        SELECT {outermost} AS id FROM spans SEMI JOIN ({selection.query()}) USING (run_id)
        GROUP BY id ORDER BY min(started_at) DESC, id LIMIT {limit or "ALL"}
    """)
    chosen = [row["id"] for row in rows]
    for run_id in sorted(set(selection.run_ids).difference(chosen)):
        traces.run(run_id)  # raises if the id is unknown, and not merely filtered out
    if not chosen:
        raise ToolreelError(f"No run in {traces.config.store} matches. `toolreel runs` takes the same filters.")
    return chosen


def _write(path: Path, text: str, *, force: bool) -> None:
    if path.exists() and path.read_text(encoding="utf-8-sig") != text and not force:
        raise ToolreelError(f"{path} has another pin of this run. Replace it with --force.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
