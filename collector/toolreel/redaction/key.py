"""The key of the hash in a placeholder."""

import secrets

from toolreel import faults
from toolreel.state.database import Database
from toolreel.state.redaction_key import redaction_key


class StoredKey:
    """Fetches the key on first need. While the state is out of reach, a throwaway key still hides the secret."""

    def __init__(self, state: str) -> None:
        self._state = state
        self._key: bytes | None = None
        self._throwaway = secrets.token_bytes()

    def __call__(self) -> bytes:
        if self._key is None:
            with faults.Guard("fetching the redaction key"):
                self._key = redaction_key(Database(self._state))
        return self._key or self._throwaway
