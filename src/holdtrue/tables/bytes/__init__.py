"""A file's bytes become blocks of lines, and its head shows its layout."""
