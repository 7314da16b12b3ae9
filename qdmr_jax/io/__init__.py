"""Users' tables, in and out. No JAX."""
