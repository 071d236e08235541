"""The pre-computing phase: one equation for each bad state, and its export."""
