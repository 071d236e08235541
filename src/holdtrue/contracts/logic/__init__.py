"""What follows from what, decided by Z3."""
