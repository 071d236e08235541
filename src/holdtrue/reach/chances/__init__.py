"""Values between 0 and 1, in each of the three meanings that the user can give them."""
