"""Tokens, tags, lemmas and heads as the references' spaCy 2.1 gives them, without spaCy."""
