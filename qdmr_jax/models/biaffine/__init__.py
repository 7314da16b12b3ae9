"""BiaffineGP (Hasson and Berant 2021): predicts all the edges of a token graph at once."""
