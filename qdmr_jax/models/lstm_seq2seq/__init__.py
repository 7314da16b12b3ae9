"""Seq2Seq, with attention (Dong and Lapata, 2016)."""
