"""A tool call that a framework is making, as its adapter describes it to the seam and to the tool's own decorators."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import msgspec

from toolreel import faults
from toolreel.record.seams import Answer
from toolreel.record.tool_call import TracedToolCall
from toolreel.spans.attributes import annotate, attributes_of, describe_exception, keep_result
from toolreel.spans.span import Span
from toolreel.values.codec import Json
from toolreel.values.plain import render_plain

if TYPE_CHECKING:
    from toolreel.tools.tool import Tool


class Results:
    """How a framework's tool results are recorded and given back. Subclass it for those that are more than data."""

    def split(self, value: Any) -> tuple[object, Json]:
        """What the model is given, and whatever else a replay needs."""
        return value, None

    def join(self, shown: Any, rest: Json) -> Any:
        """Undo `split`. A guard's answer in place of the tool comes with no `rest`."""
        return shown

    def mend(self, error: Exception) -> Exception:
        """A recorded exception, whose arguments are plain data, as the framework needs it."""
        return error

    def keep(self, span: Span, value: object) -> str:
        shown = value
        with faults.Guard("recording a tool's result"):
            shown, rest = self.split(value)
            if rest is not None:
                annotate(span, framework_result=rest)
        return keep_result(span, shown)

    def replayed(self, answer: Answer) -> Any:
        """Return or raise what the tool did."""
        span = answer.span
        if span.source == "toolbox" and span.outcome != "ok" and not attributes_of(span).get("paused"):
            return self.join(span.result, None)  # a guard answered in its place
        try:
            shown = answer.produce()
        except Exception as error:
            raise self.mend(error) from None
        return self.join(shown, attributes_of(span).get("framework_result"))


class PrintedResults(Results):
    """For a framework that gives the model `str(value)`, which only the very same class would print again."""

    def split(self, value: Any) -> tuple[object, Json]:
        return value, None if isinstance(value, str) or render_plain(value) else {"printed": str(value)}

    def join(self, shown: Any, rest: Json) -> Any:
        return shown if rest is None or str(shown) == rest["printed"] else rest["printed"]


PLAIN_RESULTS = Results()


class ToolRequest(msgspec.Struct):
    name: str
    """As the model knows it."""
    arguments: Json
    """As the model gave them."""
    call_id: str | None = None
    function: Callable[..., Any] | None = None
    """The application's function behind the tool, if the adapter can see it."""
    results: Results = PLAIN_RESULTS
    call: TracedToolCall | None = None
    """The seam's record of it. There is none while a guard is to make one."""
    is_entered: bool = False
    """Whether the function's `@tool` has let the call through, since the seam has recorded it."""
    is_taken: bool = False
    """Whether a guard has taken the call over, and records it."""

    def is_for(self, contract: "Tool") -> bool:
        """Whether it is a call of that very function, or of a tool of its name that wraps it."""
        return self.name == contract.name or getattr(self.function, "toolreel_tool", None) is contract


requested: ContextVar[ToolRequest | None] = ContextVar("toolreel_requested", default=None)


def note_pause(span: Span, error: BaseException) -> str:
    """Describe a call that handed control back before it did its work. Returns its result."""
    describe_exception(span, error)
    annotate(span, paused=True)
    span.outcome, span.result = "rejected", f"The tool paused its run with {span.error_code}."
    return span.result
