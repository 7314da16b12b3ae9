"""The README.md of a model folder, which the Hugging Face Hub shows as the model's card."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qdmr_jax.io.hub import is_hub_name

MODEL_CARD = "README.md"

_TAGS = ["jax", "question-decomposition"]
_CARD = """\
---
{metadata}
---

# A question parser for qdmr-jax

This model breaks a complex English question into simpler parts. With the `qdmr-jax` package
installed, name this folder, or its repository on the Hugging Face Hub:

```python
from qdmr_jax import Parser

parser = Parser.load("FOLDER_OR_ORG/NAME")
print(parser.parse("Who directed the longest film that was released in 1975?"))
```

```
qdmr-jax parse --model FOLDER_OR_ORG/NAME "Who directed the longest film that was released in 1975?"
```

{needs}

## Scores

{scores}

## Limits

A parse can be wrong, or leave out a part of the question. Expect more of that on questions that are
unlike the training data. The terms of that data, and of any backbone, may apply to these weights.

## How it was made

```json
{facts}
```
"""
_SCORES = """\
These are from validation during training. The same rows may have chosen the checkpoint,
so they are no test score, and are not comparable with published results.

| metric | score |
|---|---|
"""


def write_model_card(folder: Path, description: Mapping[str, Any], standalone: bool) -> None:
    """Free text from the description appears only as JSON in a code block, so it stays text."""
    provenance, backbone = description["provenance"], description.get("backbone") or {}
    metadata = {"library_name": "qdmr-jax", "language": "en", "tags": _TAGS}
    needs = "This folder has all that the model needs, so it works with no network."
    if is_hub_name(name := backbone.get("name", "")):
        metadata["base_model"] = name
    if backbone and not standalone:
        needs = (
            f"The first use fetches files of the backbone, `{name}`, from the Hub."
            if is_hub_name(name)
            else "The model needs its backbone's folder, which is on the machine that trained it."
        ) + " `qdmr-jax export --standalone` makes a folder that needs nothing else."
    rows = [
        f"| `{metric}` | {score:.3f} |"
        for metric, score in provenance.get("validation", {}).items()
        if isinstance(score, float) and metric.isidentifier() and "calibration" not in metric
    ]
    facts = {key: description[key] for key in ("kind", "architecture")}
    facts |= {key: value for key, value in provenance.items() if key != "validation"}
    card = _CARD.format(
        metadata="\n".join(f"{key}: {json.dumps(value)}" for key, value in metadata.items()),
        needs=needs,
        scores=_SCORES + "\n".join(rows) if rows else "This model was not validated.",
        facts=json.dumps(facts, indent=2),
    )
    (folder / MODEL_CARD).write_text(card, encoding="utf-8")
