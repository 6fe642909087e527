"""`toolreel verify`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from toolreel_analysis.cli.options import ConfigOption, FormatOption, StoreOption, open_traces
from toolreel_analysis.cli.output import Format, print_rows, progress, say

_TABLE_ROWS = 50


def command(
    store: StoreOption = None,
    config: ConfigOption = None,
    output: FormatOption = "table",
    against: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", exists=True, dir_okay=False, help="Report spans changed or removed since a digest."
        ),
    ] = None,
    write_digest: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Write a digest to keep elsewhere.")
    ] = None,
) -> None:
    """Check every file and reference, and list the problems. Exits with 1 if there is one."""
    from toolreel_analysis.upkeep import Problem, verify

    traces = open_traces(store, config)
    with progress("Reading files", len(traces.snapshot().stats)) as advance:
        report = verify(traces.config, against=against, write_digest=write_digest, advance=advance)
    if report.problems:
        print_head(report.problems, output, Problem._fields)
    for problem in report.problems if output == "table" else ():
        if problem.problem == "damaged":  # in full, since a table shortens long paths
            say(problem.detail)
    count = len(report.problems)
    say(f"Checked {report.spans:,} spans and {report.files:,} files: {count or 'no'} problem{'s' * (count != 1)}.")
    if report.pruned:
        say(f"{report.pruned:,} spans of the digest have been pruned.")
    if write_digest is not None:
        say(f"{write_digest} was not written." if count else f"Wrote {write_digest}.")
    raise typer.Exit(1 if count else 0)


def print_head(rows: Sequence[tuple[object, ...]], output: Format, columns: Sequence[str]) -> None:
    """Print all the rows, or as a table only the first."""
    shown = rows[:_TABLE_ROWS] if output == "table" else rows
    print_rows((dict(zip(columns, row, strict=True)) for row in shown), output, columns)
    if len(shown) < len(rows):
        say(f"…and {len(rows) - len(shown):,} more, which --format jsonl lists.")
