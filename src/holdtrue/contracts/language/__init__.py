"""Contracts, their expressions, the values that those are about, and the saved file."""
