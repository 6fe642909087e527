"""The demo's own store, which is never a real one."""

import os
import shutil
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from toolreel.config import Config, OtelConfig, StrPath, analysis_folder, load_config
from toolreel.errors import ToolreelError
from toolreel.store.records import TABLES
from toolreel_analysis.demo.production import record
from toolreel_analysis.demo.tickets import make_tickets
from toolreel_analysis.traces.traces import Traces

_ADVICE = "Name a new folder with --store."
_REAL_SPAN = """
SELECT 1 FROM spans ANTI JOIN (FROM spans WHERE kind = 'run' AND attributes ->> 'simulated' = 'true') USING (trace_id)
LIMIT 1
"""


def demo_traces(store: StrPath = "demo-traces") -> Traces:
    """The demo's store, which is recorded first if it is not there."""
    traces = Traces(config=demo_config(store))
    if not traces.store.exists():
        fill(traces.config)
    return traces


def demo_config(store: StrPath, settings: StrPath | None = None) -> Config:
    """No `toolreel.toml` counts unless it is named, and the state is never one that a real store uses."""
    folder = os.fspath(store)
    if "://" in folder:
        raise ToolreelError(f"The demo writes to a folder on this machine, not to {folder}. {_ADVICE}")
    folder = str(Path(folder).expanduser().absolute())
    config = Config() if settings is None else load_config(settings)
    return msgspec.structs.replace(config, store=folder, state=f"{folder}.state")


def fill(config: Config) -> None:
    """Record the tickets, in place of an earlier demo's."""
    _make_room(config)
    with tempfile.TemporaryDirectory() as state:  # a fresh ledger, or a second demo's refunds would all be repeats
        record(
            make_tickets(datetime.now(UTC)), msgspec.structs.replace(config, state=state, otel=OtelConfig(emit=False))
        )


def _make_room(config: Config) -> None:
    """Remove an earlier demo's runs. Anything else in that place is an error."""
    traces, folder = Traces(config=config), Path(config.store)
    if not traces.store.exists():
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise ToolreelError(f"{folder} holds files that are not the demo's. {_ADVICE}")
        return
    if traces.rows(_REAL_SPAN):
        raise ToolreelError(f"{folder} holds runs that are not the demo's, so it was left as it is. {_ADVICE}")
    for part in (*(folder / table for table in TABLES), traces.store.journals, analysis_folder(config)):
        if part.exists():
            shutil.rmtree(part)
