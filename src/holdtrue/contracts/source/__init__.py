"""What the source suggests: paths, the values on them, and related variables. The samples decide what holds."""
