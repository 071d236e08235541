"""Splits postconditions, asks Z3, replays its witnesses, and remembers the answers."""
