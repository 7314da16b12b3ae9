"""Trains many: python launch/sweep.py --config=configs/break.py --variants=a,b+c --seeds=0,1,2"""

import sys

from qdmr_jax.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["sweep", *sys.argv[1:]]))
