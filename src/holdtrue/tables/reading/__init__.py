"""A source's raw batches get their dialect, types, times and row numbers."""
