"""Private. Files, pipes and data frames, read as batches of typed columns."""
