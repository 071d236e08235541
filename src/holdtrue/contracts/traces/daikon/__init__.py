"""Daikon's trace format 2.0."""
