"""`toolreel compact`."""

import typer

from toolreel_analysis.cli.options import ConfigOption, StoreOption, open_traces
from toolreel_analysis.cli.output import progress, say


def command(store: StoreOption = None, config: ConfigOption = None) -> None:
    """Merge small files, safely beside writers and readers. Exits with 1 if a file is damaged."""
    from toolreel.store.compaction import compact

    traces = open_traces(store, config)
    with progress("Merging files", None) as advance:
        report = compact(traces.store, advance)
    say(f"Merged {report.merged:,} files into {report.written:,}." if report.merged else "There is nothing to merge.")
    for reason in report.damaged:
        say(f"Left alone: {reason}")
    raise typer.Exit(1 if report.damaged else 0)
