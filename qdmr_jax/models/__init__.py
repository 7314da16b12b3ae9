"""Flax Linen modules: BART and the transition decider."""
