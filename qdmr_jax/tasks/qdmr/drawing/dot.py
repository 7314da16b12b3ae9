"""A graph in Graphviz's DOT language."""

from qdmr_jax.io.printable import printable
from qdmr_jax.tasks.qdmr.graph import Graph, references
from qdmr_jax.tasks.qdmr.operators import operator_of

# Graphviz expands both backslash codes, such as \N, and entities in a quoted label.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def _label(*lines: str) -> str:
    return 'label="' + "\\n".join(printable(line).translate(_ESCAPES) for line in lines) + '"'


def to_dot(graph: Graph, title: str) -> str:
    """Node n is step n. An arrow leads from a step to each step that uses it."""
    statements = [_label(title), "labelloc=t", "node [shape=box, style=rounded]"]
    for number, step in enumerate(graph.steps, start=1):
        statements.append(f"{number} [{_label(f'{number}. {step}', operator_of(step))}]")
        statements += [f"{source} -> {number}" for source in sorted(set(references(step)))]
    return "digraph {\n" + "".join(f"  {statement};\n" for statement in statements) + "}\n"
