"""Benchmarks: each figure is measured beside its peer in the same run. `python -m benchmarks --help` lists them."""
