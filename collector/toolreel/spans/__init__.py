"""The one span type, and what is computed or inferred for it."""
