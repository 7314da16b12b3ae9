"""From a parse to an answer: sub-questions, running a graph, and retrieval. No JAX."""
