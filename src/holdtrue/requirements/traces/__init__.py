"""Requirements checked on recorded values. Nothing here uses the automata, so it can vouch for their runs."""
