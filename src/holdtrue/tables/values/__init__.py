"""Cells of text become numbers and times."""
