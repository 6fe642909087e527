"""Operational state, kept in a private database outside the store."""
