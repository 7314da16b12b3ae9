"""A folder for each model family, and the protocol that they follow."""
