"""Requirements become automata in one Boolean circuit."""
