"""CopyNet over relation-aware layers, whose relations learn the token graph (Latent-RAT)."""
