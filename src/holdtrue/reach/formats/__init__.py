"""Files and objects become models."""
