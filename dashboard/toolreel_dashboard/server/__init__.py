"""Listening, and deciding who gets in."""
