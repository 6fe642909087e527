"""The guarded executor, and the loop around it."""

from toolreel.loop.agent import Agent, AsyncAgent
from toolreel.loop.approval import ApprovalRequest, Decision
from toolreel.loop.results import RunResult, TextDelta, ToolAnswered, partial_result
from toolreel.loop.toolbox import Toolbox

__all__ = [
    "Agent",
    "ApprovalRequest",
    "AsyncAgent",
    "Decision",
    "RunResult",
    "TextDelta",
    "ToolAnswered",
    "Toolbox",
    "partial_result",
]
