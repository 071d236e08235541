"""Answers of the solvers become findings with reasons."""
