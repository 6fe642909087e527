"""The demo's own store, which is never a real one."""

import shutil
from pathlib import Path

from toolreel.config import Config, analysis_folder
from toolreel.errors import ToolreelError
from toolreel.store.records import TABLES
from toolreel_analysis.traces.traces import Traces

_REAL_SPAN = """
SELECT 1 FROM spans ANTI JOIN (FROM spans WHERE kind = 'run' AND attributes ->> 'simulated' = 'true') USING (trace_id)
LIMIT 1
"""


def make_room(config: Config) -> None:
    """Remove an earlier demo's runs. Anything else in that place is an error."""
    advice = "Name a new folder with --store."
    if "://" in config.store:
        raise ToolreelError(f"The demo writes to a folder on this machine, not to {config.store}. {advice}")
    traces, folder = Traces(config=config), Path(config.store)
    if not traces.store.exists():
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise ToolreelError(f"{folder} holds files that are not the demo's. {advice}")
        return
    if traces.rows(_REAL_SPAN):
        raise ToolreelError(f"{folder} holds runs that are not the demo's, so it was left as it is. {advice}")
    for part in (*(folder / table for table in TABLES), traces.store.journals, analysis_folder(config)):
        if part.exists():
            shutil.rmtree(part)
