"""What the loop remembers from one model turn of a run to the next."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from toolreel.loop.content import as_dict
from toolreel.loop.grounding import Sources
from toolreel.record.run import Run
from toolreel.state.claims import Progress
from toolreel.values.codec import Json, JsonObject, digest
from toolreel.values.plain import encode_canonical
from toolreel.wire import ANTHROPIC

if TYPE_CHECKING:
    from toolreel.loop.budget import Budget


@dataclass(kw_only=True)
class Memory:
    progress: Progress
    sources: Sources = field(default_factory=Sources)
    invalid: Counter[str] = field(default_factory=Counter)
    """By tool: the turns in a row in which the model's arguments were refused."""
    limited_budget: "Budget | None" = None
    """The run's, if it limits spending, for the agents inside its tools to charge."""
    _heard: frozenset[str] | None = None

    def heard(self, messages: Sequence[JsonObject]) -> frozenset[str]:
        """The tool_uses that had succeeded in the history when this was first asked."""
        if self._heard is None:
            history = [as_dict(message) for message in messages]
            answered = {it.id for message in history for it in ANTHROPIC.tool_results(message) if not it.is_error}
            uses = (use for message in history for use in ANTHROPIC.tool_uses(message) if use.id in answered)
            self._heard = frozenset(use_digest(use.id, use.arguments) for use in uses)
        return self._heard


def use_digest(call_id: str | None, arguments: Json) -> str:
    """The id alone would not do, since some servers number each conversation's calls from one."""
    return digest(encode_canonical([call_id, arguments]))


def memory_of(run: Run) -> Memory:
    """It lives on the run, and so ends with it."""
    memory: Memory | None = run.attached.get(Memory)
    if memory is None:
        is_named = not run.id.startswith(run.span.trace_id[:16])
        progress = Progress(turn=digest(run.id.encode()), turn_is_named=is_named, attempt=run.span.span_id)
        memory = run.attached.setdefault(Memory, Memory(progress=progress))
    return memory
