"""Beam search over a step function. Knows no model."""
