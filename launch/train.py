"""Trains a model: python launch/train.py --config=configs/break.py [--config.KEY=VALUE ...]"""

import sys

from qdmr_jax.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
