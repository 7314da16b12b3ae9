"""The pointer-generator network (See et al., 2017)."""
