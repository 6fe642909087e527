"""Record what a tool-calling agent does, and keep it from the costly mistakes."""

from toolreel.clients import instrument
from toolreel.errors import ToolreelError
from toolreel.loop import Agent, AsyncAgent, Decision, Injected, RecordId, Toolbox, ToolError
from toolreel.record.entrypoint import entrypoint
from toolreel.record.outside import recorded, recorded_async
from toolreel.record.runs import run
from toolreel.record.seams import configure, flush
from toolreel.tools.tool import tool

__all__ = [
    "Agent",
    "AsyncAgent",
    "Decision",
    "Injected",
    "RecordId",
    "ToolError",
    "Toolbox",
    "ToolreelError",
    "configure",
    "entrypoint",
    "flush",
    "instrument",
    "recorded",
    "recorded_async",
    "run",
    "tool",
]
