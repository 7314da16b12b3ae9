"""Rules that turn an NLVR2 statement and its module program into a low-level QDMR."""
