"""From the spans of a trace to runs, calls and history."""
