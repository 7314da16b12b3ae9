"""The QDMR graph: its text, operators, logical form and lexicon. No JAX."""
