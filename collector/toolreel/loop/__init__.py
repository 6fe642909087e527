"""The guarded executor, and the loop around it."""

from toolreel.loop.agent import Agent, AsyncAgent
from toolreel.loop.approval import ApprovalRequest, Decision
from toolreel.loop.results import RunResult, TextDelta, ToolAnswered, partial_result
from toolreel.loop.toolbox import Toolbox
from toolreel.tools.errors import ToolError
from toolreel.tools.markers import Injected

__all__ = [
    "Agent",
    "ApprovalRequest",
    "AsyncAgent",
    "Decision",
    "Injected",
    "RunResult",
    "TextDelta",
    "ToolAnswered",
    "ToolError",
    "Toolbox",
    "partial_result",
]
