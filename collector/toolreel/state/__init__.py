"""Operational state, kept in a private database outside the store."""

from toolreel.state.doubts import InDoubt, settle_write, writes_in_doubt
from toolreel.state.tables import erase_runs

__all__ = ["InDoubt", "erase_runs", "settle_write", "writes_in_doubt"]
