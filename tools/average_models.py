"""Writes a model whose weights are the mean of those of several.

    python tools/average_models.py EARLIER LATER --output MODEL_DIR

Each is a model folder or a workdir, and each must have been trained on from the one before it: the
mean of unrelated weights is no model. All else is the last one's, so fit the reranker again.
"""

import argparse
import dataclasses
from pathlib import Path

import numpy as np

from qdmr_jax.models.loading import load_model


def main() -> None:
    flags = argparse.ArgumentParser(description="Averages the weights of stages of one model.")
    flags.add_argument("models", nargs="+", type=Path)
    flags.add_argument("--output", type=Path, required=True, metavar="MODEL_DIR")
    options = flags.parse_args()
    models = [load_model(path) for path in options.models]
    last = models[-1]
    for path, model in zip(options.models, models, strict=True):
        if model.structure() != last.structure() or model.params.keys() != last.params.keys():
            flags.error(f"{path} and {options.models[-1]} differ in their architecture")
    mean = {
        name: np.mean([np.asarray(model.params[name], "float32") for model in models], axis=0)
        for name in last.params
    }
    provenance = last.provenance | {"averaged": len(models), "validation": {}}
    dataclasses.replace(last, params=mean, provenance=provenance).save(options.output)


if __name__ == "__main__":
    main()
