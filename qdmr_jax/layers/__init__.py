"""Layers that models share, and every trick that depends on the back end."""
