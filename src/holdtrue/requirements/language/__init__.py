"""Sheets become requirements over typed signals."""
