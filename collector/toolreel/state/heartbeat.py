"""Keeps the claims of this process alive in the ledger for as long as their bodies run."""

import contextvars
import os
import threading
import time
from contextlib import suppress

from toolreel.state import ledger
from toolreel.state.database import StateUnavailable

_BEATS_PER_LEASE = 5

_held: dict[tuple[str, str], ledger.Ledger] = {}
_beating: dict[int, threading.Thread] = {}

os.register_at_fork(after_in_child=_held.clear)


def hold(book: ledger.Ledger, key: str, owner: str) -> None:
    _held[key, owner] = book
    if os.getpid() not in _beating:
        thread = threading.Thread(target=_beat, name="toolreel-ledger", daemon=True)
        if _beating.setdefault(os.getpid(), thread) is thread:
            contextvars.Context().run(thread.start)  # it outlives the run, so it must not inherit it


def drop(key: str, owner: str) -> None:
    _held.pop((key, owner), None)


def _beat() -> None:
    while True:
        time.sleep(ledger.LEASE_SECONDS / _BEATS_PER_LEASE)
        for (key, owner), book in list(_held.items()):
            with suppress(StateUnavailable):  # the claim then lapses into doubt, which is the safe side
                book.keep_alive(key, owner)
