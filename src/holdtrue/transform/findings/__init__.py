"""The outcomes of a run and of a verification, as findings."""
