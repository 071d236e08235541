"""From the Python that users write to terms."""
