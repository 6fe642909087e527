"""Python values as JSON: total, so that recording never fails on what an application passes."""
