"""What people decided about findings. It is kept in the state database, and so outlives any cache."""

from pathlib import Path
from typing import Literal, get_args

from toolreel.config import Config
from toolreel.errors import ToolreelError
from toolreel.state.database import Database
from toolreel_analysis.traces.sql import literal
from toolreel_analysis.traces.traces import Traces

Status = Literal["open", "acknowledged", "false_alarm"]

_TABLE = "CREATE TABLE IF NOT EXISTS toolreel_marks (finding_id TEXT PRIMARY KEY, status TEXT NOT NULL)"


def mark(traces: Traces, finding_id: str, status: Status) -> None:
    """Give a finding a status, which it keeps however often detectors run again."""
    if status not in get_args(Status):
        raise ToolreelError(f"A finding's status is one of {', '.join(get_args(Status))}, not {status!r}")
    if not traces.rows(f"SELECT finding_id FROM findings WHERE finding_id = {literal(finding_id)}"):
        raise ToolreelError(f"There is no finding {finding_id!r}. `toolreel detect --status all` lists them.")
    with Database(traces.config.state).transaction() as execute:
        execute(_TABLE, ())
        execute("DELETE FROM toolreel_marks WHERE finding_id = ?", (finding_id,))
        execute("INSERT INTO toolreel_marks VALUES (?, ?)", (finding_id, status))


def read_marks(config: Config) -> dict[str, str]:
    """Statuses by finding id. Reading creates no state where there is none."""
    if "://" not in config.state and not Path(config.state).exists():
        return {}
    with Database(config.state).transaction() as execute:
        execute(_TABLE, ())
        return dict(execute("SELECT finding_id, status FROM toolreel_marks", ()))
