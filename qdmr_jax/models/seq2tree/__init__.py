"""Seq2Tree (Dong and Lapata, 2016)."""
