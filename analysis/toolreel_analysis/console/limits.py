"""What one query may use."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Limits:
    seconds: float = 20
    memory_mb: int = 512
    """For DuckDB's joins, sorts and groups. The whole process gets 1 GB more, for what DuckDB does not count."""
    rows: int = 100_000
    result_mb: int = 50
