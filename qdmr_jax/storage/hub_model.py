"""A model folder that is a repository on the Hugging Face Hub. Its author is not trusted."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qdmr_jax.errors import InputError
from qdmr_jax.io.damage import one_line
from qdmr_jax.io.hub import MissingFile, Repository, is_commit, is_hub_name
from qdmr_jax.storage.model_folder import DESCRIPTION, WEIGHTS, listed_files, open_description

_TOKENIZER = "tokenizer.json"  # the only other file of a folder that lists none


def fetch_model(repository: Repository) -> Path:
    """The folder in the Hub's cache. All its files are from one commit."""
    try:
        folder = repository.fetch_if_reachable(DESCRIPTION).parent
    except MissingFile as error:
        raise InputError(f"{error}; name a folder that `qdmr-jax export` wrote") from error
    with open_description(folder) as description:
        listed = listed_files(description)
    pinned = Repository(repository.name, folder.name)
    if not listed and not pinned.cached(WEIGHTS):
        with contextlib.suppress(MissingFile):
            pinned.fetch(_TOKENIZER)
    try:
        for name in sorted({WEIGHTS, *listed}):
            pinned.fetch(name)
    except MissingFile as error:
        raise InputError(f"{error}; ask its author to upload the whole folder") from error
    return folder


def without_local_paths(description: Mapping[str, Any], folder: Path) -> Mapping[str, Any]:
    """A stranger's description must not choose which of this machine's files are read."""
    if not (backbone := description.get("backbone")):
        return description
    name = backbone["name"]
    # Some old repositories have no organisation in their names.
    is_remote = is_hub_name(name) or is_hub_name(f"org/{name}")
    if is_remote and is_commit(backbone["revision"]) and not Path(name).exists():
        return description
    if (folder / _TOKENIZER).exists():  # it is standalone, so the backbone is only a record
        return {**description, "backbone": None}
    raise InputError(
        f"this model's backbone, {one_line(name)}, is a local folder or has no fixed revision, "
        "which a model from the Hub may not name; ask its author for an export with --standalone"
    )
