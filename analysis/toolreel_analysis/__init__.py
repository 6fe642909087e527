"""Query, check and replay what toolreel recorded."""

from toolreel_analysis.traces.traces import Traces

__all__ = ["Traces"]
