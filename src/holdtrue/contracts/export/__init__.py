"""Saved contracts in the notations of other tools."""
