"""CopyNet over BERT (Gu et al., 2016; Hasson and Berant, 2021)."""
