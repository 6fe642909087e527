"""What a function returned or raised, and whatever else a span holds in `attributes`."""

from toolreel.spans.span import Span
from toolreel.values.codec import JsonObject, dumps, loads, mend
from toolreel.values.plain import plain, render_plain, render_walked
from toolreel.values.shapes import shape_of


def keep_result(span: Span, value: object) -> str:
    """Set a span's result to a return value, with what replay needs to rebuild it. Returns the result."""
    if (rendered := render_plain(value)) is None:
        rendered = render_walked(value)
        if shape := shape_of(value):
            annotate(span, shape=shape)
    span.result, is_json = rendered
    span.result_is_json = is_json or None
    return rendered[0]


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
    span.attributes = dumps(attributes_of(span) | attributes if span.attributes else attributes)


def attributes_of(span: Span) -> JsonObject:
    attributes: JsonObject = loads(span.attributes or "{}")
    return attributes
