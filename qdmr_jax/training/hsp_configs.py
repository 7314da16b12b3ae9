"""The name that a copy of the first release's configs/cwq_hsp.py imports."""

from qdmr_jax.training.recipes import built_in

cwq_hsp_config = built_in("cwq_hsp")["get_config"]
