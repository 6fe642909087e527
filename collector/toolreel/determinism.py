"""Ids, times and randomness that a replay can supply again. Outside a run, each is the plain function."""

import random
import secrets
import uuid
from datetime import UTC, datetime, tzinfo

from toolreel.record.outside import recorded


def uuid4() -> uuid.UUID:
    return recorded("uuid4", uuid.uuid4)


def token_hex(nbytes: int = 16) -> str:
    """For ids, not for secrets: it is written to the store."""
    return recorded("token_hex", lambda: secrets.token_hex(nbytes), key=nbytes)


def now(tz: tzinfo = UTC) -> datetime:
    """Exact to the microsecond in a replay, where `datetime.now()` is only as exact as the latest recorded call."""
    return recorded("now", lambda: datetime.now(UTC)).astimezone(tz)


def rng() -> random.Random:
    """A generator of its own, whose seed is recorded: one span, however many numbers are drawn."""
    return random.Random(recorded("rng", lambda: secrets.randbits(32)))
