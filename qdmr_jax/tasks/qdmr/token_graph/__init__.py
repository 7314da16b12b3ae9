"""A decomposition as labelled edges between its question's tokens (Hasson and Berant 2021)."""
