"""The two tools that a Toolbox adds: the rest of a long result, and the fate of a write in doubt.

Their bodies are steps, which are handed the call and the Toolbox's tools.
"""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from toolreel.loop.body import Job
from toolreel.loop.call import Use, cursor_in
from toolreel.loop.paging import CURSOR_TOOL
from toolreel.loop.status import STATUS_TOOL, settle
from toolreel.loop.steps import Steps, work
from toolreel.state.database import StateUnavailable
from toolreel.state.ledger import ID_LENGTH
from toolreel.state.pages import read_page
from toolreel.tools.errors import ToolError
from toolreel.tools.tool import Tool
from toolreel.values.plain import render

if TYPE_CHECKING:
    from toolreel.tools.interface import Interface

_ADVICE = {
    "happened": "It took effect. Do not send it again.",
    "did_not_happen": "It did not take effect. It is safe to call the tool again.",
    "unknown": "It is still not known. Do not send it again; tell the user that someone has to check.",
}


def _read_more(use: Use, tools: Mapping[str, "Interface"], *, cursor: str) -> Steps[str]:
    page = yield from work(lambda: read_page(use.state, cursor_in(use.scope, cursor)))
    if page is None:
        raise ToolError("This cursor is unknown or has expired.", code="not_found", hint="Call the first tool again.")
    return page


def _get_action_status(use: Use, tools: Mapping[str, "Interface"], *, action_id: str) -> Steps[str]:
    if re.fullmatch(f"[0-9a-f]{{{ID_LENGTH},64}}", action_id):
        finding, result = yield from settle(use, tools, action_id)
        if finding in _ADVICE:
            return render({"status": finding, "result": result, "hint": _ADVICE[finding]})[0]
    hint = "Check the id. If it is right, the action did not take effect, and the tool can be called again."
    raise ToolError("No such action is on record.", code="not_found", hint=hint)


def _contract(name: str, body: Callable[..., Any], description: str, **arguments: str) -> Tool:
    properties = {argument: {"type": "string", "description": about} for argument, about in arguments.items()}
    schema = {"type": "object", "properties": properties, "required": list(arguments), "additionalProperties": False}
    return Tool(
        name=name, function=body, side_effect="read", max_chars=None, description=description, input_schema=schema
    )


READ_MORE = _contract(
    CURSOR_TOOL,
    _read_more,
    "Get the next page of a result that was cut short. Not for a cursor that a tool's own data contains.",
    cursor="The cursor that ended the previous page.",
)
GET_ACTION_STATUS = _contract(
    STATUS_TOOL,
    _get_action_status,
    "Find out whether an action that was reported as in doubt took effect. Not for looking up records.",
    action_id="The id that the in_doubt error gave.",
)
BUILT_IN = (READ_MORE, GET_ACTION_STATUS)


def run_built_in(job: Job, tools: Mapping[str, "Interface"]) -> Steps[None]:
    use = job.use
    if (answer := use.seam.start()) is not None:
        return use.adopt(answer)
    try:
        text = yield from job.tool.function(use, tools, **job.arguments.values)
    except StateUnavailable as cause:
        return use.fail("error", ToolError("The record of past actions cannot be reached.", code="unavailable"), cause)
    except ToolError as error:
        return use.fail("error", error)
    return use.succeed(text, is_json=False)
