"""Private. The one notation: Python expressions with their places, and printed values."""
