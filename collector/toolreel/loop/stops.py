"""Why a reply or a run ends, and what follows from it."""

from typing import Literal

from toolreel.tools.errors import ToolError

Status = Literal[
    "ok",
    "needs_approval",
    "max_steps",
    "max_seconds",
    "max_cost",
    "too_many_attempts",
    "max_tokens",
    "refusal",
    "model_context_window_exceeded",
    "schema_enforcement_failed",
    "server_timeout",
    "incomplete",
    "error",
    "cancelled",
]

_AFTER: dict[str | None, Status | None] = {
    "tool_use": None,
    "pause_turn": None,
    "compaction": None,
    "end_turn": "ok",
    "stop_sequence": "ok",
    "max_tokens": "max_tokens",
    "refusal": "refusal",
    "model_context_window_exceeded": "model_context_window_exceeded",
    "schema_enforcement_failed": "schema_enforcement_failed",
    "server_timeout": "server_timeout",
}

REASONS: dict[Status, str] = {
    "ok": "Finished",
    "needs_approval": "Paused for an approval",
    "max_steps": "Stopped at the limit of model calls",
    "max_seconds": "Stopped at the time limit",
    "max_cost": "Stopped at the spending limit",
    "too_many_attempts": "Stopped because the model kept sending bad arguments",
    "max_tokens": "Stopped because a reply was cut off at max_tokens",
    "refusal": "Stopped because the model refused",
    "model_context_window_exceeded": "Stopped because the context window is full",
    "schema_enforcement_failed": "Stopped because a reply did not fit its schema",
    "server_timeout": "Stopped because the API timed out during a reply",
    "incomplete": "Stopped because a reply ended without a known reason",
    "error": "Failed",
    "cancelled": "Cancelled",
}


def status_after(stop_reason: str | None) -> Status | None:
    """None if the model is to be called again."""
    return _AFTER.get(stop_reason, "incomplete")


def refusal_after(stop_reason: str | None) -> ToolError | None:
    """Only a reply that stopped in order to use tools is known to hold whole calls."""
    if stop_reason == "tool_use":
        return None
    message = f"This call has not run, because the reply that made it ended with {stop_reason or 'no stop reason'}."
    return ToolError(message, code="cut_off", hint="Make the call again, shorter if you can.", retryable=True)
