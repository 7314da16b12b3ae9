"""Splitting a question with a pointer network (Talmor and Berant, 2018)."""
