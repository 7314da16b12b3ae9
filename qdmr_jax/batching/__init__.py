"""Grouping by length, packing, and the pool of devices."""
