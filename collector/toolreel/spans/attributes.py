"""What a span holds in `attributes`, exceptions included."""

from toolreel.spans.span import Span
from toolreel.values.codec import JsonObject, dumps, loads, mend
from toolreel.values.plain import plain


def describe_exception(span: Span, error: BaseException) -> None:
    """Keep what replay needs to raise it again: its class by name, and its arguments and fields as data."""
    kind = type(error)
    try:
        message = mend(str(error))
    except Exception:
        message = ""
    span.error_code, span.error, span.outcome_source = kind.__name__, message, "signal"
    fields = {name: value for name, value in vars(error).items() if isinstance(value, str | int | float | None)}
    exception = {"module": kind.__module__, "name": kind.__qualname__, "args": error.args, "fields": fields}
    annotate(span, exception=plain(exception))


def annotate(span: Span, **attributes: object) -> None:
    """Add JSON values to a span's attributes."""
    existing: JsonObject = loads(span.attributes) if span.attributes else {}
    span.attributes = dumps(existing | attributes)
