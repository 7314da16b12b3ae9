"""The qdmr-jax program, a module to a command."""
