"""Runs a transformation on one model. It shares no logic with the prover, whose witnesses it replays."""
