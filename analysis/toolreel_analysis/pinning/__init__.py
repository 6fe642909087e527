"""Runs as files in a test suite: `pin` is the file, `check` the test, and `collection` its place in pytest."""

from toolreel_analysis.pinning.incident import Forbidden
from toolreel_analysis.pinning.pin import Pin, pin_text, read_pin

__all__ = ["Forbidden", "Pin", "pin_text", "read_pin"]
