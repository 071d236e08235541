"""From joins to programs of the loop language, and from predicates to code."""
