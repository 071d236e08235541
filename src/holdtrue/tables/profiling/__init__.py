"""What the reader makes of a whole table, for `holdtrue inspect`."""
