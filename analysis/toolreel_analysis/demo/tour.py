"""The demo from start to end, as it is told on the terminal."""

import shlex
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import typer

from toolreel.config import Config, load_config
from toolreel_analysis.cli.output import print_rows
from toolreel_analysis.demo.production import record
from toolreel_analysis.demo.store import make_room
from toolreel_analysis.demo.tickets import DAYS, make_tickets
from toolreel_analysis.traces.traces import Traces


def give_tour(store: str, settings: Path | None) -> None:
    with tempfile.TemporaryDirectory() as state:  # never the ledger that the environment or a config names
        config = load_config(settings, store=store, state=state)
        if settings is None:
            config = Config(store=config.store, state=state)
        make_room(config)
        _record(config)
        _detect(Traces(config=config))
    typer.echo(f"toolreel dashboard --store {shlex.quote(store)}")


def _record(config: Config) -> None:
    record(make_tickets(datetime.now(UTC)), config)
    typer.echo(f"Recorded {DAYS} days of tickets. The model is scripted.")


def _detect(traces: Traces) -> None:
    rows = traces.rows("SELECT detector, count(*) AS findings FROM findings GROUP BY ALL ORDER BY ALL")
    print_rows(rows, "table", ("detector", "findings"))
