"""Coarse-to-fine decoding (Dong and Lapata, 2018)."""
