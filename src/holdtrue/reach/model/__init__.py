"""A state machine, whatever it was written in, and the plain search that defines what it can reach."""
