"""Record what a tool-calling agent does, and keep it from the costly mistakes."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolreel.clients import instrument
    from toolreel.errors import ToolreelError
    from toolreel.loop import Agent, AsyncAgent, Decision, Toolbox
    from toolreel.record.entrypoint import entrypoint
    from toolreel.record.outside import recorded, recorded_async
    from toolreel.record.runs import run
    from toolreel.record.seams import configure, flush
    from toolreel.tools.errors import ToolError
    from toolreel.tools.markers import Injected, RecordId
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

_HOMES = {
    "Injected": "tools.markers",
    "RecordId": "tools.markers",
    "ToolError": "tools.errors",
    "ToolreelError": "errors",
    "configure": "record.seams",
    "entrypoint": "record.entrypoint",
    "flush": "record.seams",
    "instrument": "clients",
    "recorded": "record.outside",
    "recorded_async": "record.outside",
    "run": "record.runs",
    "tool": "tools.tool",
}


def __getattr__(name: str) -> object:
    """Names load on first use, so that a command or a worker that needs one module does not pay for the loop."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, 'loop')}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
