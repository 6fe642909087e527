"""Replacing secrets with keyed placeholders before anything is written."""
