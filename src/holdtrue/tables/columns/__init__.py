"""Typed columns with missing values, which every later stage fills or reads."""
