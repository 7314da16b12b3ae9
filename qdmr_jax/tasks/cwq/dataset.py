"""ComplexWebQuestions, or a user's data in its form."""

from pathlib import Path

import tensorflow_datasets as tfds

from qdmr_jax.errors import InputError
from qdmr_jax.io.split_files import check_folder, find_splits
from qdmr_jax.io.tables import Row
from qdmr_jax.tasks.cwq.example import CwqExample
from qdmr_jax.tasks.cwq.representations import LF, STAGES, gold_representations
from qdmr_jax.tasks.prepared import Dataset, QuestionsBuilder, load_prepared

_PREFIX = "ComplexWebQuestions_"


class ComplexWebQuestions(QuestionsBuilder):
    """ComplexWebQuestions (Talmor and Berant, NAACL 2018), with HSP's representations."""

    VERSION = tfds.core.Version("1.0.0")
    HOMEPAGE = "https://www.tau-nlp.org/compwebq"
    LABEL_COLUMN = "sparql"
    LABELS = STAGES

    def _labels(self, row: Row) -> dict[str, str]:
        labels = gold_representations(row)
        if not labels[LF]:
            raise InputError("the query is empty")
        return labels


def load_cwq(data_dir: str | None) -> Dataset[CwqExample]:
    if not data_dir:
        raise InputError(
            f"ComplexWebQuestions is not downloaded for you; get it from "
            f"{ComplexWebQuestions.HOMEPAGE} and pass its folder as --config.data.dir"
        )
    check_folder(folder := Path(data_dir).expanduser())
    files = find_splits(folder, _PREFIX, ".json") or find_splits(folder, usual_suffix=".json")
    if not files:
        raise InputError(
            f"{folder} has neither {_PREFIX}train.json nor train.json; "
            "set --config.data.dir to a folder that has one"
        )
    name = f"cwq-v{ComplexWebQuestions.VERSION}"
    return load_prepared(name, ComplexWebQuestions, files, CwqExample)
