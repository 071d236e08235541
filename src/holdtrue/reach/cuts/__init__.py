"""Cuts: which values to change so that a bad state can no longer be reached."""
