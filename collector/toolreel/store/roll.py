"""How a prune learns that writers on other machines, whose journals it cannot reach, have handed in all they hold.

A writer to a bucket keeps an answer in `writers/`. When the store's epoch changes, it forgets which history it has
stored, uploads its journal, and answers again. So its later files need nothing that the prune may remove.
"""

import hashlib
import time
from collections.abc import Container

import msgspec

from toolreel.store.layout import Store
from toolreel.values.codec import encode

ANSWER_SECONDS = 20.0
"""How long a prune waits for a writer. One that has vanished holds up only the next prune."""

_FOLDER = "writers"
_POLL_SECONDS = 0.2


class Answer(msgspec.Struct, kw_only=True):
    """Where a writer's journal stood when it learned of an epoch."""

    epoch: str = ""
    since: str = ""
    """The number of its first segment after that."""
    open_runs: set[str] = set()
    """By `run_hash`."""


def run_hash(run_id: str) -> str:
    """What stands for a run where its id, which may itself name a customer, must not."""
    return hashlib.sha256(run_id.encode()).hexdigest()


def give_answer(store: Store, writer: str, answer: Answer) -> None:
    store.objects.put(f"{_FOLDER}/{writer}", encode(answer))


def sign_off(store: Store, *writers: str) -> None:
    if store.remote:
        store.objects.delete([f"{_FOLDER}/{writer}" for writer in writers])


def enrolled(store: Store) -> set[str]:
    return {name.removeprefix(f"{_FOLDER}/") for name in store.objects.list(_FOLDER)}


def call_roll(store: Store, epoch: str, excused: Container[str]) -> tuple[dict[str, Answer], set[str]]:
    """Each writer's answer to an epoch, and the writers that gave none in time. Those are struck off."""
    answers: dict[str, Answer] = {}
    awaited = {writer for writer in enrolled(store) if writer not in excused}
    deadline = time.monotonic() + ANSWER_SECONDS
    while awaited:
        for writer in sorted(awaited):
            if (data := store.objects.get(f"{_FOLDER}/{writer}")) is None:  # it has ended, and uploaded everything
                awaited.remove(writer)
            elif (answer := _parse(data)).epoch == epoch:
                awaited.remove(writer)
                answers[writer] = answer
        if not awaited or time.monotonic() > deadline:
            break
        time.sleep(_POLL_SECONDS)
    sign_off(store, *awaited)
    return answers, awaited


def _parse(data: bytes) -> Answer:
    try:
        return msgspec.json.decode(data, type=Answer)
    except ValueError:
        return Answer()
