"""Settling a write in doubt by its tool's status check."""

import logging
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from toolreel.loop.body import for_model
from toolreel.loop.call import Use, with_named
from toolreel.loop.steps import Steps, work
from toolreel.state.ledger import Ledger
from toolreel.values.plain import revive

if TYPE_CHECKING:
    from toolreel.tools.interface import Interface

log = logging.getLogger("toolreel")

STATUS_TOOL = "get_action_status"

Finding = tuple[Literal["happened", "did_not_happen", "unknown", "no_such_action"], str | None]
"""With the result, if it happened."""


def ask_downstream(use: Use, tool: "Interface", values: dict[str, Any], key: str) -> Steps[Finding]:
    if tool.contract.status is None:
        return "unknown", None
    try:
        check = with_named(tool.contract.status, values | {"idempotency_key": key})
        found = yield from work(check, tool.contract.timeout)
    except Exception:
        log.warning("The status check of %s failed", tool.name, exc_info=True)
        return "unknown", None
    if found is None or found is False:
        return "did_not_happen", None
    return "happened", (yield from work(partial(use.capped, *for_model(found))))


def settle(use: Use, tools: Mapping[str, "Interface"], key: str) -> Steps[Finding]:
    """Find out what became of a write, with the arguments that it was sent with, and tell the ledger."""
    ledger = Ledger(use.state)
    entry = yield from work(partial(ledger.find, use.scope, key))
    if entry is None:
        return "no_such_action", None
    key = entry.verdict["key"]
    if entry.verdict["state"] == "done":
        return "happened", entry.verdict["result"]
    if entry.verdict["state"] == "running" or (tool := tools.get(entry.tool)) is None:
        return "unknown", None
    try:
        values = tool.validate(entry.input["input"], tool.inject(revive(entry.input["injected"]))).values
    except Exception:  # the tool has changed since
        log.warning("The write %s no longer fits the tool %s", key, tool.name, exc_info=True)
        return "unknown", None
    finding, result = yield from ask_downstream(use, tool, values, key)
    if result is not None:
        yield from work(partial(ledger.complete, key, entry.owner, result, doubted=True))
    elif finding == "did_not_happen":
        if entry.alive:  # not yet, which is no proof that it never will
            return "unknown", None
        yield from work(partial(ledger.release, key, entry.owner))
    return finding, result
