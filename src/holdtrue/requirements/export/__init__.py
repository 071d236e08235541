"""Requirements as temporal formulas for other tools."""
