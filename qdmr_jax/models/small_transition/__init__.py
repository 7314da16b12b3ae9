"""The transition parser on a small BERT, with a shallow decoder that starts from nothing."""
