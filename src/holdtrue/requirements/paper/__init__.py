"""The pairwise method of Garanina and Koznov, "Static Checking Consistency of Temporal Requirements"."""
