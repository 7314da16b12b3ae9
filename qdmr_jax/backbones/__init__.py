"""Pretrained networks: architecture, weights and tokenizer."""
