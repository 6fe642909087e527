"""Idempotency keys: the same for the span, the ledger and the downstream."""

import hashlib
from collections.abc import Sequence

from toolreel.values.codec import encode, loads
from toolreel.values.plain import canonical

KEY_VERSION = 1


def identity_of(arguments: str, names: Sequence[str] | None) -> str | None:
    """The named ones of some canonical arguments, or None when all of them count."""
    if names is None or not isinstance(values := loads(arguments), dict):
        return None
    return canonical({name: values[name] for name in names if name in values})


def idempotency_key(scope: str, tool: str, identity: str, occurrence: int = 0) -> str:
    """SHA-256 over the conversation (else the run), the tool and its redacted, canonical identity arguments."""
    return hashlib.sha256(encode((KEY_VERSION, scope, tool, identity, occurrence))).hexdigest()
