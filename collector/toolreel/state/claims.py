"""Which entry of the ledger, if any, a write would repeat, and which key it takes otherwise."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from toolreel.spans.keys import idempotency_key
from toolreel.state.database import Execute
from toolreel.values.codec import Json, JsonObject, digest, encode, loads

ANY_TURN = "*"

_PROSE_NAME = re.compile(r"(?i)(?:^|_)(?:body|comment|description|memo|message|notes?|reason|subject|summary|text)$")
_PROSE_WORDS = 5
_END = 2**62


@dataclass(kw_only=True)
class Progress:
    """The writes that this attempt at a run has made or been told of. A restart counts them again from nothing."""

    turn: str
    """The same for every attempt at one task."""
    turn_is_named: bool
    """Whether the caller chose it. If not, only the conversation's latest turn can be retried."""
    attempt: str
    occurrences: dict[str, int] = field(default_factory=dict)
    """By action."""
    latest: dict[str, str] = field(default_factory=dict)
    """The latest action, by series."""
    keys: dict[str, str] = field(default_factory=dict)
    """The key that answered each action."""


@dataclass(frozen=True, kw_only=True)
class Write:
    """A call that wants to run. All but `input` is redacted."""

    scope: str
    tool: str
    identity: str
    subject: str | None
    """Where the tool names no identity: its injected arguments, which no rewording can change."""
    reversible: bool
    arguments: str
    input: str
    run_id: str
    owner: str
    tool_use: str
    """A digest of the block that asked for it."""
    heard: frozenset[str]
    """The tool_uses whose success was in the history before this run first wrote. A retry's history lacks its own."""
    timeout: float | None
    ttl: float

    def key(self, occurrence: int) -> str:
        return idempotency_key(self.scope, self.tool, self.identity, occurrence)

    @cached_property
    def action(self) -> str:
        """What every occurrence of this write shares."""
        return self.key(0)

    @cached_property
    def series(self) -> str:
        """What every write by this tool in this scope shares."""
        return digest(encode((self.scope, self.tool)))

    @cached_property
    def family(self) -> str:
        """What every write that might be this one, reworded, shares."""
        return self.action if self.subject is None else digest(encode((self.series, self.subject)))


def occurrence_of(execute: Execute, write: Write, progress: Progress) -> int:
    """A reversible write's number advances once a different write by its tool has succeeded."""
    if not write.reversible:
        return highest_occurrence(execute, write)
    if (counted := progress.occurrences.get(write.action)) is not None:
        return counted + (progress.latest[write.series] != write.action)
    start = _start_of_turn(execute, write, progress)
    before = "position < ? AND state = 'done' ORDER BY position DESC LIMIT 1"
    same = execute(f"SELECT occurrence FROM toolreel_ledger WHERE action = ? AND {before}", (write.action, start))
    if not same:
        return 0
    [(latest,)] = execute(f"SELECT action FROM toolreel_ledger WHERE series = ? AND {before}", (write.series, start))
    return int(same[0][0] + (progress.latest.get(write.series, latest) != write.action))


def highest_occurrence(execute: Execute, write: Write) -> int:
    [(highest,)] = execute("SELECT max(occurrence) FROM toolreel_ledger WHERE action = ?", (write.action,))
    return highest or 0


def reworded_key(execute: Execute, write: Write, progress: Progress) -> str | None:
    """A finished write that differs from this one only in its prose, where the model has cause to send it again."""
    if write.subject is None:
        return None
    return _once_in_doubt(execute, write, progress) or (
        None if write.reversible else _retried(execute, write, progress)
    )


def _once_in_doubt(execute: Execute, write: Write, progress: Progress) -> str | None:
    """It counts until the end of the turn in which the model hears of it.

    A reversible write counts only in its own turn: after that, new prose is an edit.
    """
    for key, old, turn in execute(
        "SELECT key, arguments, turn FROM toolreel_ledger "
        "WHERE family = ? AND action <> ? AND doubted_in IS NOT NULL AND doubted_in IN (?, ?)",
        (write.family, write.action, ANY_TURN, progress.turn),
    ):
        if (turn == progress.turn or not write.reversible) and _is_rewording(loads(old), loads(write.arguments)):
            execute("UPDATE toolreel_ledger SET doubted_in = ? WHERE key = ?", (progress.turn, key))
            return str(key)
    return None


def _retried(execute: Execute, write: Write, progress: Progress) -> str | None:
    """Each write by an earlier attempt at this task answers one write by this attempt, unless the model knows of it."""
    if write.action in progress.keys:
        return progress.keys[write.action]
    earlier = execute(
        "SELECT key, arguments, tool_use FROM toolreel_ledger "
        "WHERE series = ? AND turn = ? AND attempt <> ? AND family = ? ORDER BY position",
        (write.series, progress.turn, progress.attempt, write.family),
    )
    if not earlier:
        return None
    matched, arguments = set(progress.keys.values()), loads(write.arguments)
    for key, old, tool_use in earlier:
        if key not in matched and tool_use not in write.heard and _is_rewording(loads(old), arguments):
            return str(key)
    return None


def _start_of_turn(execute: Execute, write: Write, progress: Progress) -> int:
    """Where this task first wrote, past what the model has heard of. The writes from there on are counted again."""
    if not progress.turn_is_named:
        latest = execute(
            "SELECT turn FROM toolreel_ledger WHERE series = ? ORDER BY position DESC LIMIT 1", (write.series,)
        )
        if latest != [(progress.turn,)]:
            return _END
    in_turn, turn = "FROM toolreel_ledger WHERE series = ? AND turn = ?", (write.series, progress.turn)
    earlier = execute(f"SELECT position, tool_use {in_turn} AND attempt <> ?", (*turn, progress.attempt))
    last_heard = max((position for position, tool_use in earlier if tool_use in write.heard), default=0)
    [(first,)] = execute(f"SELECT min(position) {in_turn} AND position > ?", (*turn, last_heard))
    return first or _END


def _is_rewording(old: JsonObject, new: JsonObject) -> bool:
    return all(old.get(name) == new.get(name) or _is_prose(name, old.get(name), new.get(name)) for name in old | new)


def _is_prose(name: str, *values: Json) -> bool:
    if not all(value is None or isinstance(value, str) for value in values):
        return False
    return bool(_PROSE_NAME.search(name)) or all(len((value or "").split()) >= _PROSE_WORDS for value in values)
