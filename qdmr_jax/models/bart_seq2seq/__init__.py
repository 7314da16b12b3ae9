"""Plain BART, which writes the decomposition as text."""
