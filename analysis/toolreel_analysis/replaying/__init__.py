"""Runs today's code against a recorded run, and says what would be different."""

from typing import TYPE_CHECKING

from toolreel.lazy import load_on_use

if TYPE_CHECKING:
    from toolreel_analysis.replaying.batch.many import replay_many
    from toolreel_analysis.replaying.batch.stored import read_results
    from toolreel_analysis.replaying.engine import replay, replay_recording
    from toolreel_analysis.replaying.options import Fork
    from toolreel_analysis.replaying.report import explain
    from toolreel_analysis.replaying.result import ReplayResult

__all__ = ["Fork", "ReplayResult", "explain", "read_results", "replay", "replay_many", "replay_recording"]

# Reading stored results should not import the engine.
__getattr__ = load_on_use(
    __name__,
    {
        "batch.many": ("replay_many",),
        "batch.stored": ("read_results",),
        "engine": ("replay", "replay_recording"),
        "options": ("Fork",),
        "report": ("explain",),
        "result": ("ReplayResult",),
    },
)
