"""Operational state, kept in a private database outside the store."""

from typing import TYPE_CHECKING

from toolreel.lazy import load_on_use

if TYPE_CHECKING:
    from toolreel.state.doubts import InDoubt, settle_write, writes_in_doubt
    from toolreel.state.tables import erase_runs

__all__ = ["InDoubt", "erase_runs", "settle_write", "writes_in_doubt"]

# Recording needs only the redaction key from here, and does not pay for the ledger.
__getattr__ = load_on_use(
    __name__, {"doubts": ["InDoubt", "settle_write", "writes_in_doubt"], "tables": ["erase_runs"]}
)
