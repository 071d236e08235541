"""Keeps a file of saved contracts in step with the code, without losing the user's edits."""
