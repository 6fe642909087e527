"""The ledger: a write claims its key here before it runs, and leaves its outcome.

An entry is `running`, `in_doubt` or `done`. Its owner keeps it alive while the body runs, so one that is `running` but
no longer alive belongs to a process that died. Only `done` entries expire.
"""

import time
from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from toolreel.state.claims import ANY_TURN, Progress, Write, highest_occurrence, occurrence_of, reworded_key
from toolreel.state.database import Database, Execute
from toolreel.state.tables import sweep
from toolreel.values.codec import JsonObject, dumps, loads

LEASE_SECONDS = 10.0
"""How long after its last sign of life a writer counts as dead."""
ID_LENGTH = 16
"""This much of a key names a write to the model and to an operator."""

_UNTIMED_WAIT_SECONDS = 60.0
_COLUMNS_OF_A_WRITE = (
    "series",
    "family",
    "action",
    "scope",
    "tool",
    "tool_use",
    "run_id",
    "owner",
    "arguments",
    "input",
    "ttl",
)
DOUBTFUL = "state <> 'done' AND (state = 'in_doubt' OR alive_until < ? OR deadline < ?)"


class Verdict(TypedDict):
    """`free`: it may be claimed. `claimed`: the asker must now run it. `running` comes only from `find`."""

    state: Literal["free", "claimed", "running", "in_doubt", "done"]
    key: str
    occurrence: int
    result: NotRequired[str | None]
    reworded: NotRequired[str]
    """The arguments of the earlier write, where this one repeats it in other words."""


@dataclass(frozen=True, kw_only=True)
class Claim:
    """An unsettled or finished write, with what a status check needs."""

    verdict: Verdict
    tool: str
    owner: str
    input: JsonObject
    alive: bool
    """Its body is still running, so it may yet take effect."""


class Ledger:
    """Every method raises StateUnavailable."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def ask(self, write: Write, progress: Progress, *, claim: bool, repeat: bool = False) -> Verdict:
        """Say what stands in a write's way or, with `claim`, take its key. Waits for a twin that is running now."""
        pause, patience = 0.005, time.monotonic() + (write.timeout or _UNTIMED_WAIT_SECONDS)
        while True:
            with self._database.transaction(write.series) as execute:
                verdict = _judge(execute, write, progress, repeat=repeat)
                if verdict["state"] == "free" and claim:
                    _insert(execute, write, progress, verdict)
                    verdict["state"] = "claimed"
            if verdict["state"] != "running":
                return verdict
            if time.monotonic() > patience:
                verdict["state"] = "in_doubt"
                return verdict
            time.sleep(pause := min(pause * 2, 0.25))

    def find(self, scope: str, key: str) -> Claim | None:
        """The entry in this scope whose key begins so."""
        with self._database.transaction(key) as execute:
            rows = execute(
                f"SELECT key, occurrence, CASE WHEN {DOUBTFUL} THEN 'in_doubt' ELSE state END, result, tool, owner, "
                "input, alive_until > ? FROM toolreel_ledger WHERE key BETWEEN ? AND ? AND scope = ?",
                (execute.now, execute.now, execute.now, key, key.ljust(64, "f"), scope),
            )
        if len(rows) != 1:
            return None
        [(key, occurrence, state, result, tool, owner, given, alive)] = rows
        verdict = Verdict(state=state, key=key, occurrence=occurrence, result=result and loads(result))
        return Claim(verdict=verdict, tool=tool, owner=owner, input=loads(given), alive=bool(alive))

    def complete(self, key: str, owner: str, result: str, *, doubted: bool = False) -> None:
        """`doubted`: the model has not heard this result, and may well send the write again in other words."""
        self._change(
            key,
            owner,
            "UPDATE toolreel_ledger SET expires_at = ? + ttl, alive_until = 0, state = 'done', input = '{}', "
            "result = CASE WHEN run_id <> '' THEN ? END, doubted_in = ?",
            dumps(result),
            ANY_TURN if doubted else None,
        )

    def doubt(self, key: str, owner: str, *, alive: bool) -> None:
        """`alive`: the body has outlived its timeout, and will report its outcome later."""
        statement = "UPDATE toolreel_ledger SET alive_until = CASE WHEN ? > 0 AND ? THEN alive_until ELSE 0 END"
        self._change(key, owner, f"{statement}, state = 'in_doubt'", alive)

    def release(self, key: str, owner: str) -> None:
        """Free the key of a write that surely did not happen."""
        with self._database.transaction(key) as execute:
            execute("DELETE FROM toolreel_ledger WHERE key = ? AND owner = ? AND state <> 'done'", (key, owner))

    def keep_alive(self, key: str, owner: str) -> None:
        statement = "UPDATE toolreel_ledger SET alive_until = CASE WHEN alive_until > 0 THEN ? + ? ELSE 0 END"
        self._change(key, owner, statement, LEASE_SECONDS)

    def _change(self, key: str, owner: str, update: str, *values: object) -> None:
        """Run an update, which takes the time and `values`, on an entry that is still this owner's and unsettled."""
        with self._database.transaction(key) as execute:
            execute(f"{update} WHERE key = ? AND owner = ? AND state <> 'done'", (execute.now, *values, key, owner))


def _judge(execute: Execute, write: Write, progress: Progress, *, repeat: bool) -> Verdict:
    now = execute.now
    execute("DELETE FROM toolreel_ledger WHERE series = ? AND expires_at < ?", (write.series, now))
    for key, occurrence, doubtful in execute(
        f"SELECT key, occurrence, {DOUBTFUL} FROM toolreel_ledger WHERE family = ? AND state <> 'done' LIMIT 1",
        (now, now, write.family),
    ):
        return Verdict(state="in_doubt" if doubtful else "running", key=key, occurrence=occurrence)
    occurrence = highest_occurrence(execute, write) + 1 if repeat else occurrence_of(execute, write, progress)
    key = write.key(occurrence)
    lookup = "SELECT result, arguments FROM toolreel_ledger WHERE key = ?"
    for result, _ in execute(lookup, (key,)):
        return Verdict(state="done", key=key, occurrence=occurrence, result=result and loads(result))
    if not repeat and (earlier := reworded_key(execute, write, progress)):
        for result, arguments in execute(lookup, (earlier,)):
            return Verdict(state="done", key=earlier, occurrence=0, result=result and loads(result), reworded=arguments)
    return Verdict(state="free", key=key, occurrence=occurrence)


def _insert(execute: Execute, write: Write, progress: Progress, verdict: Verdict) -> None:
    now = execute.now
    sweep(execute, "toolreel_ledger", "key", most=20)
    [(last,)] = execute("SELECT max(position) FROM toolreel_ledger WHERE series = ?", (write.series,))
    row = {
        "key": verdict["key"],
        "occurrence": verdict["occurrence"],
        "position": (last or 0) + 1,
        "state": "running",
        "turn": progress.turn,
        "attempt": progress.attempt,
        "claimed_at": now,
        "deadline": write.timeout and now + write.timeout,
        "alive_until": now + LEASE_SECONDS,
    }
    row |= {name: getattr(write, name) for name in _COLUMNS_OF_A_WRITE}
    execute(f"INSERT INTO toolreel_ledger ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()])
