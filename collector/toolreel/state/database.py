"""One small interface over SQLite and PostgreSQL."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from toolreel.errors import ToolreelError, require

Execute = Callable[[str, Sequence[object]], list[tuple[Any, ...]]]
"""Runs one statement with `?` placeholders and returns its rows."""

_WAIT_SECONDS = 10


class StateUnavailable(ToolreelError):
    """The state database cannot be reached."""


class Database:
    """The state database: a folder that holds a SQLite file, or a `postgresql://` URL."""

    def __init__(self, location: str) -> None:
        self.location = location
        self._postgres = location.startswith(("postgresql://", "postgres://"))

    @contextmanager
    def transaction(self) -> Iterator[Execute]:
        """Commit the block's statements together. Raises StateUnavailable."""
        driver = require("psycopg", extra="postgres") if self._postgres else sqlite3
        connection = None
        try:
            connection = self._connect(driver)

            def execute(statement: str, parameters: Sequence[object]) -> list[tuple[Any, ...]]:
                cursor = connection.execute(statement.replace("?", "%s") if self._postgres else statement, parameters)
                return list(cursor.fetchall()) if cursor.description else []

            execute("SELECT pg_advisory_xact_lock(8676)" if self._postgres else "BEGIN IMMEDIATE", ())
            yield execute
            connection.commit()
        except (driver.Error, OSError) as error:
            raise StateUnavailable(f"The state database cannot be reached: {error}") from error
        finally:
            if connection is not None:
                connection.close()

    def _connect(self, driver: Any) -> Any:
        if self._postgres:
            return driver.connect(self.location, connect_timeout=_WAIT_SECONDS)
        folder = Path(self.location)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = folder / "state.db"
        if not file.exists():
            os.close(os.open(file, os.O_CREAT, 0o600))
        return driver.connect(file, timeout=_WAIT_SECONDS, isolation_level=None)
