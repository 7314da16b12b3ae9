"""Turns a complex question into a graph of simple steps."""

__version__ = "0.1.0"
