"""The model families, by the kind that configs and stored models name."""

import importlib.metadata
import pkgutil
from typing import TypeVar

from qdmr_jax.errors import InputError
from qdmr_jax.models.base import ModelFamily

# Named, and not imported, so that a parse loads one family alone.
BUILT_IN = {
    "transition": "qdmr_jax.models.transition.family:TransitionModel",
    "small_transition": "qdmr_jax.models.small_transition.family:SmallModel",
    "seq2seq": "qdmr_jax.models.bart_seq2seq.family:BaselineModel",
    "biaffine": "qdmr_jax.models.biaffine.family:BiaffineModel",
    "copynet": "qdmr_jax.models.copynet.family:CopyNetModel",
    "latent_rat": "qdmr_jax.models.latent_rat.family:LatentRatModel",
    "hsp": "qdmr_jax.models.hsp.family:HspModel",
    "lstm_seq2seq": "qdmr_jax.models.lstm_seq2seq.family:Seq2SeqModel",
    "seq2tree": "qdmr_jax.models.seq2tree.family:Seq2TreeModel",
    "pointer_generator": "qdmr_jax.models.pointer_generator.family:PointerGeneratorModel",
    "coarse2fine": "qdmr_jax.models.coarse2fine.family:Coarse2FineModel",
    "pointer_network": "qdmr_jax.models.pointer_network.family:PointerNetworkModel",
    "hsp_pretrained": "qdmr_jax.models.hsp.pretrained:PretrainedHspModel",
}
ENTRY_POINTS = "qdmr_jax.families"

_Family = TypeVar("_Family", bound=type[ModelFamily])
_registered: dict[str, type[ModelFamily]] = {}


def register(family: _Family) -> _Family:
    """A class decorator that adds a family from outside the package, for this process."""
    if family.KIND in BUILT_IN:
        raise InputError(f"the kind {family.KIND!r} is built in; give your family another KIND")
    _registered[family.KIND] = family
    return family


def family_of(kind: str) -> type[ModelFamily]:
    if kind in BUILT_IN:
        return pkgutil.resolve_name(BUILT_IN[kind])
    if kind in _registered:
        return _registered[kind]
    for entry_point in importlib.metadata.entry_points(group=ENTRY_POINTS, name=kind):
        return entry_point.load()
    raise InputError(
        f"there is no model family {kind!r}; use one of {', '.join(BUILT_IN)}, install the "
        "package that has it, or upgrade to a newer qdmr-jax"
    )
