"""Links become findings, warnings and tables."""
