"""BiaffineGP's ceiling: the LF-EM of gold decompositions, turned into token graphs and back.

python benchmarks/token_graph_ceiling.py break/QDMR/dev.csv
"""

import argparse
import collections
import time
from pathlib import Path

from qdmr_jax.errors import InputError
from qdmr_jax.io.tables import read_rows
from qdmr_jax.metrics.lf_em import logical_form_key
from qdmr_jax.tasks.qdmr.token_graph.building import token_graph
from qdmr_jax.tasks.qdmr.token_graph.reading import logical_form


def outcome(question: str, decomposition: str) -> str:
    try:
        graph = token_graph(question, decomposition)
    except InputError as error:
        return str(error)
    is_same = logical_form(graph, question) == logical_form_key(decomposition, question)
    return "the same logical form (LF-EM)" if is_same else "another logical form"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gold", type=Path)
    rows = list(read_rows(parser.parse_args().gold, ("question_text", "decomposition")))
    start = time.process_time()
    outcomes = [outcome(row.question_text or "", row.decomposition or "") for row in rows]
    print(f"{len(rows)} rows in {time.process_time() - start:.0f} s of CPU time")
    for name, count in collections.Counter(outcomes).most_common():
        print(f"{100 * count / len(rows):6.2f}%  {name}")


if __name__ == "__main__":
    main()
