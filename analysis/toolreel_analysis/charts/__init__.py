"""The dashboard's charts. Each function returns a `Chart`, which a notebook displays as it is."""

from toolreel_analysis.charts.chart import Chart
from toolreel_analysis.charts.frames import plot
from toolreel_analysis.charts.tools import tool_latency, tool_outcomes
from toolreel_analysis.charts.trends import cost_over_time, findings_over_time, latency_over_time, runs_over_time

__all__ = [
    "Chart",
    "cost_over_time",
    "findings_over_time",
    "latency_over_time",
    "plot",
    "runs_over_time",
    "tool_latency",
    "tool_outcomes",
]
