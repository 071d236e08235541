"""Saved contracts against the calls of a new run, by Python's own evaluation."""
