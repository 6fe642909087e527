"""Telling whether a live value is the recorded one, and where it is not."""
