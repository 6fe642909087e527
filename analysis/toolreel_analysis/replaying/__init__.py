"""Runs today's code against a recorded run, and says what would be different."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolreel_analysis.replaying.batch.many import replay_many
    from toolreel_analysis.replaying.batch.stored import batch_ids, erase_runs, read_results
    from toolreel_analysis.replaying.driving.app import load_app, missing_arguments
    from toolreel_analysis.replaying.effects import compare_effects
    from toolreel_analysis.replaying.engine import replay, replay_recording
    from toolreel_analysis.replaying.options import Fork, Options
    from toolreel_analysis.replaying.report import Cause, Summary, explain, group_by_cause
    from toolreel_analysis.replaying.result import Difference, EffectChange, ReplayResult, Totals
    from toolreel_analysis.replaying.staging.judge import Stopped

__all__ = [
    "Cause", "Difference", "EffectChange", "Fork", "Options", "ReplayResult", "Stopped", "Summary", "Totals",
    "batch_ids", "compare_effects", "erase_runs", "explain", "group_by_cause", "load_app", "missing_arguments",
    "read_results", "replay", "replay_many", "replay_recording",
]  # fmt: skip

_LIGHTEST_FIRST = ("result", "options", "report", "batch.stored", "staging.judge", "effects", "driving.app", "engine")


def __getattr__(name: str) -> object:
    """Names load on first use, so that reading stored results does not import the engine."""
    for home in (*_LIGHTEST_FIRST, "batch.many") if name in __all__ else ():
        if hasattr(module := importlib.import_module(f"{__name__}.{home}"), name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
