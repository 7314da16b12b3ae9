"""Each task's target language, data set and scoring. No JAX, and no model."""
