"""`toolreel triage`."""

from typing import Annotated

import typer

from toolreel_analysis.cli.options import ConfigOption, StoreOption, open_traces
from toolreel_analysis.cli.output import say
from toolreel_analysis.detect.terms import Status


def command(
    finding_ids: Annotated[
        list[str], typer.Argument(metavar="FINDING_ID...", help="As `toolreel detect` prints them.")
    ],
    status: Annotated[Status, typer.Option("--as", "--status", help="Their new status.")] = "acknowledged",
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Mark findings as acknowledged or as false alarms, so that they no longer fail CI or reach a webhook."""
    from toolreel_analysis.detect import mark

    traces = open_traces(store, config)
    for finding_id in finding_ids:
        mark(traces, finding_id, status)
        say(f"{finding_id}: {status}")
