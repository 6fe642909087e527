"""OpenTelemetry, out and in."""
