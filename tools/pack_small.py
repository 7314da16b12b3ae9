"""Packs both levels of the small parser as the package holds them: one set of weights, in int8.

    python tools/pack_small.py LOW_DIR HIGH_DIR --output qdmr_jax/shipped/small

Each folder is from tools/fit_reranker.py, for the same workdir.
"""

import argparse
from pathlib import Path

from qdmr_jax.backbones.tokenizer import TOKENIZER
from qdmr_jax.models.loading import load_model
from qdmr_jax.storage.model_folder import new_folder, write_weights


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("folders", nargs=2, type=Path)
    flags.add_argument("--output", type=Path, required=True)
    options = flags.parse_args()
    models = list(map(load_model, options.folders))
    with new_folder(options.output) as packed:
        write_weights(packed, dict(models[0].all_params()), "int8")
        for model in models:
            (folder := packed / model.config.level).mkdir()
            model.describe(folder, standalone=True)
            (folder / TOKENIZER).replace(packed / TOKENIZER)


if __name__ == "__main__":
    main()
