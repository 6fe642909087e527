"""`toolreel verify`."""

from pathlib import Path
from typing import Annotated

import typer

from toolreel_analysis.cli.options import ConfigOption, FormatOption, StoreOption, open_traces
from toolreel_analysis.cli.output import print_head, progress, say
from toolreel_analysis.text import counted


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
    found = counted(count, "problem") if count else "no problems"
    say(f"Checked {counted(report.spans, 'span')} and {counted(report.files, 'file')}: {found}.")
    if report.pruned:
        say(f"{report.pruned:,} spans of the digest have been pruned.")
    if write_digest is not None:
        say(f"{write_digest} was not written." if count else f"Wrote {write_digest}.")
    raise typer.Exit(1 if count else 0)
