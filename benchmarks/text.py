"""Varied English text, from the language reference that ships with Python."""

import random
from pydoc_data.topics import topics

_PROSE = " ".join(" ".join(topics.values()).encode("ascii", "ignore").decode().replace('"', "").split())


def prose(chance: random.Random, length: int) -> str:
    start = chance.randrange(len(_PROSE) - length)
    return _PROSE[start : start + length]
