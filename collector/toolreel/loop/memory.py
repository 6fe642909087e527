"""What a Toolbox remembers from one model turn of a run to the next."""

from collections import Counter
from dataclasses import dataclass, field

from toolreel.loop.grounding import Sources
from toolreel.record.run import Run
from toolreel.state.claims import Progress
from toolreel.values.codec import digest


@dataclass(kw_only=True)
class Memory:
    progress: Progress
    sources: Sources = field(default_factory=Sources)
    invalid: Counter[str] = field(default_factory=Counter)
    """By tool: the turns in a row in which the model's arguments were refused."""


def memory_of(run: Run) -> Memory:
    """It lives on the run, and so ends with it."""
    if (memory := vars(run).get("toolbox_memory")) is None:
        is_named = not run.id.startswith(run.span.trace_id[:16])
        progress = Progress(turn=digest(run.id.encode()), turn_is_named=is_named, attempt=run.span.span_id)
        memory = vars(run).setdefault("toolbox_memory", Memory(progress=progress))
    return memory  # type: ignore[no-any-return]
