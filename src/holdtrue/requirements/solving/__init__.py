"""Which runs exist: SAT finds them, and decision diagrams prove that there are none."""
