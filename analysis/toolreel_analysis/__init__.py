"""Query, check and replay what toolreel recorded."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolreel_analysis.replaying import Fork, ReplayResult, replay, replay_many
    from toolreel_analysis.traces.selection import Selection
    from toolreel_analysis.traces.traces import Traces

__all__ = ["Fork", "ReplayResult", "Selection", "Traces", "replay", "replay_many"]

_HOMES = {"Selection": "traces.selection", "Traces": "traces.traces"}


def __getattr__(name: str) -> object:
    """Names load on first use, since pytest imports this package, for its plugin, in every test run."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES.get(name, 'replaying')}"), name)
