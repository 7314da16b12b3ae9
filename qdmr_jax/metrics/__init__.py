"""BREAK's metrics, as the reference evaluators compute them. No JAX."""
