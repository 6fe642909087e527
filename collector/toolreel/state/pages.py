"""The rest of results that were too long to give at once, for any worker to serve."""

from collections.abc import Mapping

from toolreel.state.database import Database
from toolreel.state.tables import sweep
from toolreel.values.codec import dumps, loads

_KEEP_SECONDS = 7 * 86_400


def keep_pages(database: Database, run_id: str, pages: Mapping[str, str]) -> None:
    """Store pages by their cursors."""
    with database.transaction(min(pages, default="")) as execute:
        sweep(execute, "toolreel_pages", "token", most=len(pages) + 100)
        for cursor, page in pages.items():
            execute(
                "INSERT INTO toolreel_pages VALUES (?, ?, ?, ?) "
                "ON CONFLICT (token) DO UPDATE SET expires_at = excluded.expires_at",
                (cursor, run_id, dumps(page), execute.now + _KEEP_SECONDS),
            )


def read_page(database: Database, cursor: str) -> str | None:
    with database.transaction(cursor) as execute:
        rows = execute("SELECT page FROM toolreel_pages WHERE token = ? AND expires_at > ?", (cursor, execute.now))
    return loads(rows[0][0]) if rows else None
