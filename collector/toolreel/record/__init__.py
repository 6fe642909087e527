"""Runs, the two seams, and turning what passes them into spans."""
