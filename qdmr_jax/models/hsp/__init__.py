"""Hierarchical semantic parsing."""
