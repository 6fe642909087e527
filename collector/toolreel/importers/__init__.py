"""Reading logs and other tracers' exports into a store."""
