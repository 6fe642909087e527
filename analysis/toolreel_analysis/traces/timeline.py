"""A run in reading order: what was said, and what was called."""

from dataclasses import dataclass

from toolreel.spans.span import Span
from toolreel.values.codec import Json, loads
from toolreel_analysis.traces.recording import Recording


@dataclass(frozen=True, kw_only=True)
class Said:
    """A message's text."""

    role: str
    text: str
    run_id: str
    seq: int
    span_id: str | None
    """For an assistant message, its model call."""


def timeline(recording: Recording) -> list[Said | Span]:
    """Messages, tool calls, failed model calls and the starts of nested runs. Inherited history is left out."""
    runs = {span.run_id for span in recording.spans}
    items: list[tuple[int, int, Said | Span]] = [
        (span.seq, 0, span)
        for span in recording.spans
        if span.kind == "tool"
        or (span.kind == "model" and span.outcome == "error")
        or (span.kind == "run" and span.run_id != recording.run_id)
    ]
    for entry in recording.entries:
        if entry.run_id in runs and entry.role != "tool" and (text := text_of(loads(entry.body))):
            said = Said(role=entry.role, text=text, run_id=entry.run_id, seq=entry.seq or 0, span_id=entry.span_id)
            items.append((said.seq, entry.position or 0, said))
    return [item for _, _, item in sorted(items, key=lambda it: it[:2])]


def text_of(content: Json) -> str:
    """The text in a message, a system prompt or a list of either. An attachment shows as its type in brackets."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if not isinstance(content, dict):
        return content if isinstance(content, str) else ""
    if "role" in content:
        return text_of(content.get("content") or content.get("refusal"))
    kind = str(content.get("type"))
    return (
        f"[{kind}]"
        if any(word in kind for word in ("image", "document", "file", "audio"))
        else text_of(content.get("text"))
    )
