"""One small interface over SQLite and PostgreSQL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from toolreel.errors import ToolreelError

Rows = list[tuple[Any, ...]]

WAIT_SECONDS = 10
"""How long a connection or a lock is waited for."""


class StateUnavailable(ToolreelError):
    """The state database cannot be reached."""

    def __init__(self, cause: object) -> None:
        super().__init__(f"The state database cannot be reached: {cause}")


class Execute(Protocol):
    """An open transaction."""

    now: float
    """Seconds since the epoch by the one clock that every user of the database shares."""
    skip_locked: str
    """Ends a SELECT so that it passes over rows which another transaction is changing."""

    def __call__(self, statement: str, parameters: Sequence[object] = (), /) -> Rows:
        """Run one statement with `?` placeholders and return its rows."""


class Database:
    """The state database: a folder that holds a SQLite file, or a `postgresql://` URL.

    Connections are kept by the process, so this object is cheap. `schema` is run once on each of them.
    """

    def __init__(self, location: str, schema: tuple[str, ...] = ()) -> None:
        self.location = location
        self._schema = schema
        self._is_postgres = location.startswith(("postgresql://", "postgres://"))

    def exists(self) -> bool:
        """False for a folder that nothing was ever kept in. A reader asks first, so as not to create one."""
        from toolreel.state import sqlite

        return self._is_postgres or sqlite.file_in(self.location).exists()

    def scrub(self) -> None:
        """Leave no copy of deleted rows in SQLite's log. PostgreSQL's are for its own vacuum."""
        from toolreel.state import sqlite

        if not self._is_postgres and self.exists():
            sqlite.empty_log(self.location)

    @contextmanager
    def transaction(self, lock: str = "") -> Iterator[Execute]:
        """Commit the block's statements together, one block at a time for each `lock`. Raises StateUnavailable."""
        from toolreel.state import postgres, sqlite

        backend = postgres.transaction if self._is_postgres else sqlite.transaction
        with backend(self.location, self._schema, lock) as execute:
            yield execute
