"""A recording's spans, made fit for a repository."""

from collections.abc import Collection

from toolreel.values.codec import JsonObject, dumps
from toolreel.wire import DIALECTS
from toolreel_analysis.pinning import streams
from toolreel_analysis.pinning.anonymiser import Anonymiser
from toolreel_analysis.pinning.packing import spell_out
from toolreel_analysis.traces.recording import Recording

_STRUCTURE = (
    *("kind", "source", "trace_id", "span_id", "parent_id", "seq", "step", "started_at", "latency_ms", "own"),
    *("outcome", "outcome_source", "side_effect", "side_effect_source", "approval", "api", "echo", "http_status"),
    *("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "cost_usd"),
    *("message_count", "reply_count"),
)
"""The columns that hold nothing of the application's. Any other is searched."""


def anonymised(recording: Recording, personal: Collection[str]) -> tuple[str, list[JsonObject]]:
    """The run's id and its spelled-out spans, with placeholders for all that is personal."""
    spans, rows = recording.spans, spell_out(recording)
    names = {it for span in spans for it in (span.tool, span.error_code, span.agent, *(span.tools_offered or ())) if it}
    digests = [it for span in spans for it in (span.idempotency_key, span.result_digest, span.sequence_digest) if it]
    anonymiser = Anonymiser(personal, keep=names, digests=digests)
    for row in rows:
        _hide(row, anonymiser)
    hidden = [_hide(row, anonymiser) for row in rows]
    runs = [(original, row) for original, row in zip(rows, hidden, strict=True) if row["kind"] == "run"]
    for row, original in zip(hidden, rows, strict=True):
        if "stream" in row:
            dialect, texts = DIALECTS[row["api"]], original["stream"]["text"]
            changed = {channel for channel, text in texts.items() if text != row["stream"]["text"].get(channel)}
            streams.forget_lengths(dialect, row["stream"]["events"], changed)
            for channel in changed:
                _forget_relayed(streams.pieces_of(dialect, original["stream"], channel), runs)
    return anonymiser.value(recording.run_id), hidden


def _hide(row: JsonObject, anonymiser: Anonymiser) -> JsonObject:
    return {name: value if name in _STRUCTURE else anonymiser.value(value) for name, value in row.items()}


def _forget_relayed(pieces: list[str], runs: list[tuple[JsonObject, JsonObject]]) -> None:
    """Drop the result of a run that holds a streamed text in pieces, where nothing would find what is to be hidden."""
    for original, row in runs:
        result = original.get("result", "")
        if sum(_holds(result, piece) for piece in pieces) > len(pieces) / 2 and not _holds(result, "".join(pieces)):
            row.pop("result", None)


def _holds(result: str, text: str) -> bool:
    return text in result or dumps(text)[1:-1] in result
