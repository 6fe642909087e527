"""Trains the model behind `injection_suspect`. README.md says how."""
