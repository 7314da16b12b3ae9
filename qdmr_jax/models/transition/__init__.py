"""The transition-based QDMR parser."""
