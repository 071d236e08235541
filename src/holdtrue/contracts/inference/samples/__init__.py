"""A point's samples as a table, and the cells that tests divide it into."""
