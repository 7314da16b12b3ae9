"""LF-EM's logical form, with the reference's faults. Users see `qdmr.logical_form` instead."""
