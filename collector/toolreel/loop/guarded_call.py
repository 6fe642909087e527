"""One call of a guarded function, as a batch of its own."""

import copy
import functools
import itertools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from toolreel.errors import ToolreelError
from toolreel.loop.batch import Batch
from toolreel.loop.call import Use
from toolreel.loop.guarded_function import BoundCall, GuardedFunction
from toolreel.loop.steps import Steps
from toolreel.loop.toolbox import Toolbox
from toolreel.record.scope import Scope, current_scope, scope
from toolreel.record.seams import Answer
from toolreel.record.tool_call import Callee, TracedToolCall
from toolreel.spans.attributes import annotate, attributes_of
from toolreel.spans.span import Outcome
from toolreel.tools.context import is_pause
from toolreel.tools.errors import ToolError
from toolreel.tools.interface import Arguments
from toolreel.tools.request import PLAIN_RESULTS, ToolRequest, note_pause, requested
from toolreel.values.codec import JsonObject
from toolreel.values.plain import plain
from toolreel.wire.convert import content_blocks, result_block

log = logging.getLogger("toolreel")


def call_steps(options: Toolbox, target: GuardedFunction, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Steps[Any]:
    request = _take_request(target)
    tool = BoundCall(target, request.name if request else target.contract.name, args, kwargs)
    toolbox = copy.copy(options)
    toolbox.declared, toolbox.tools = [tool], {tool.name: tool}
    try:
        # A framework would hand the refusal to the model, and the user would see only that the tool never works.
        toolbox.check_keys({tool.name}, needs_task_id=False)
        injected = toolbox.injected(None)
    except ToolreelError as error:
        log.error("%s", error)  # most frameworks hand a tool's exception to the model, and show nobody else
        raise
    if tool.contract.side_effect == "external" and (current := current_scope()) and current.run.key_scope is None:
        _warn_of_retries(tool.name)
    block = {"id": request and request.call_id, "name": tool.name, "input": tool.passed}
    if request and isinstance(request.arguments, dict):
        block["input"] = request.arguments
    batch = _FrameworkBatch(toolbox=toolbox, blocks=[block], messages=(), injected=injected, tool=tool, request=request)
    yield from batch.steps()
    [use] = batch.uses
    assert isinstance(use, _FrameworkUse)
    return use.returned()


@functools.cache
def _warn_of_retries(tool: str) -> None:
    log.warning(
        "%s is guarded only within each invocation, so a retried task would run it again. Give the agent a session or "
        "thread, or call it inside `with toolreel.run(name, run_id=...)` with an id that a retry would have too.",
        tool,
    )


def _take_request(target: GuardedFunction) -> ToolRequest | None:
    request = requested.get()
    if request is None or request.is_taken or not request.is_for(target.contract):
        return None
    request.is_taken = True
    return request


class _FrameworkUse(Use):
    """Keeps what the function returned, which the framework is given in place of a result block."""

    has_status_tool = False

    def __init__(self, block: JsonObject, seam: TracedToolCall, tool: BoundCall, request: ToolRequest | None) -> None:
        super().__init__(block, seam)
        self._tool, self._results = tool, request.results if request else PLAIN_RESULTS
        self._produce: Callable[[], Any] = lambda: self._results.join(self.text, None)

    def returned(self) -> Any:
        return self._produce()

    def succeed(self, content: str, *, is_json: bool, whole: str | None = None) -> None:
        self._produce = lambda: self._tool.returned
        super().succeed(self._results.keep(self.span, self._tool.returned), is_json=bool(self.span.result_is_json))

    def fail(self, outcome: Outcome, error: ToolError, cause: BaseException | None = None) -> None:
        if self.result is not None or (pause := self._tool.pause) is None:
            return super().fail(outcome, error, cause)
        self._produce = functools.partial(_raise, pause)
        return self.end("rejected", note_pause(self.span, pause))

    def interrupt(self, cause: BaseException) -> None:
        if is_pause(cause) and self.result is None:  # the approver has paused the run, to ask a person
            self.span.approval = "pending"
            self.reject("needs_approval", f"{self.name} needs approval, and has not run.", "Wait for the decision.")
        super().interrupt(cause)

    def adopt(self, answer: Answer) -> None:
        recorded = attributes_of(answer.span)
        if answer.span.error_code is None or recorded.get("paused"):
            self._produce = functools.partial(self._results.replayed, answer)
            self.notes |= {name: recorded[name] for name in _KEPT_WITH_A_RESULT if name in recorded}
        super().adopt(answer)


_KEPT_WITH_A_RESULT = ("shape", "framework_result", "paused", "exception")


def _raise(error: BaseException) -> None:
    raise error


@dataclass(kw_only=True)
class _FrameworkBatch(Batch):
    """The one call that the framework is making. It has validated the arguments, and keeps the history."""

    tool: BoundCall
    request: ToolRequest | None

    def _validate(self, block: JsonObject) -> Arguments:
        return self.tool.arguments(self.injected.get(self.tool.name, {}))

    def _trace(self, block: JsonObject, callee: Callee, arguments: Arguments | None) -> Use:
        given = block["input"] | self.injected.get(self.tool.name, {})
        defaults = {name: value for name, value in self.tool.defaults.items() if name not in given}
        seam = self._open_seam(callee, given, defaults or None, block["id"])
        span, run = seam.span, seam.run
        if arguments and plain(actual := arguments.defaults | arguments.given) != plain(defaults | given):
            # The key is over the values that the function gets, however the model spelled them.
            spelled = span.arguments
            run.recorder.identify(
                span, actual, run.redactor, identity=callee.identity or tuple(actual), scope=run.qualified_key_scope
            )
            span.arguments = spelled
        if span.call_id is None:  # no recorded model call asked for it
            span.call_id = f"call_{next(run.attached.setdefault(itertools.count, itertools.count(1)))}"
        asked = run.transcript.arguments_given.get(span.call_id, block["input"])
        return _FrameworkUse(block | {"id": span.call_id, "input": asked}, seam, self.tool, self.request)

    def _open_seam(
        self, callee: Callee, given: JsonObject, defaults: JsonObject | None, call_id: str | None
    ) -> TracedToolCall:
        """Where the framework's tool only wraps this function, the guard's span takes the place of the tool's."""
        if self.request is None or (outer := self.request.call) is None:
            return TracedToolCall(callee, given, defaults, call_id=call_id)
        token = scope.set(Scope(outer.run))
        try:
            seam = TracedToolCall(callee, given, defaults, call_id=call_id)
        finally:
            scope.reset(token)
        for column in ("span_id", "parent_id", "seq", "step", "call_id"):
            setattr(seam.span, column, getattr(outer.span, column))
        seam.inside = outer.inside
        annotate(seam.span, guard_inside_tool=True)
        return seam

    def _history(self) -> Sequence[JsonObject]:
        current = current_scope()
        if current is None or (conversation := current.run.known_conversation()) is None:
            return ()
        views = map(conversation[0].view, conversation[1])
        return [
            {
                "role": "user" if view.role == "tool" else view.role,
                "content": [*map(result_block, view.results), *content_blocks(view)],
            }
            for view in views
        ]
