"""Private. Output formats, all drawn from findings."""
