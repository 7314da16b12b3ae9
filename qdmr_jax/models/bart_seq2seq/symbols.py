"""A graph as the tokens of its text."""

from collections.abc import Iterable, Sequence

from qdmr_jax.models.transition.symbols import END, FIRST_TOKEN, Codec
from qdmr_jax.tasks.qdmr.graph import Graph


class TextCodec(Codec):
    """The baseline's: a graph is the tokens of BREAK's text, and then END."""

    syntax = ""

    def _symbols(self, graph: Graph) -> list[int]:
        tokens = (token for word in str(graph).split() for token in self.tokens(" " + word))
        return [*(FIRST_TOKEN + token for token in tokens), END]

    def closes_step(self, symbol: int) -> bool:
        return symbol == END or ";" in self.decode_step([symbol])

    def decode_graphs(self, graphs: Iterable[Sequence[int]]) -> list[Graph]:
        return [Graph.from_text(self.decode_step(symbols[:-1])) for symbols in graphs]
