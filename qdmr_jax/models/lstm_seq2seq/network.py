"""One LSTM reads the question, and another writes the query. It cannot copy."""

import flax.linen as nn
from jaxtyping import Array, Float

from qdmr_jax.layers.dropout import Dropout
from qdmr_jax.layers.recurrent import Lstm, LstmState
from qdmr_jax.layers.recurrent_attention import Memory
from qdmr_jax.models.cwq_shared.parts import Embedding, OneWayEncoder, Readout, Sizes, chosen
from qdmr_jax.models.cwq_shared.rows import TARGET, Batch
from qdmr_jax.models.cwq_shared.vocabulary import QUESTION


class Seq2Seq(nn.Module):
    config: Sizes

    def setup(self) -> None:
        config = self.config
        self.encoder = OneWayEncoder(config)
        self.words = Embedding(config.vocabulary_size, config.word_width)
        self.dropout = Dropout(config.dropout)
        self.lstm = Lstm(config.width, config.dtype)
        self.readout = Readout(config, config.vocabulary_size)

    def __call__(self, batch: Batch) -> Float[Array, "rows length"]:
        tokens, columns = batch[TARGET]
        memory, start = self.encoder(batch[QUESTION].tokens, tokens)
        states = self.lstm(self.dropout(self.words(tokens.ids), tokens), tokens, start)
        return chosen(self.readout(states.hidden, memory, tokens)[0], columns["next"])

    def start(self, given: Batch) -> tuple[Memory, LstmState]:
        return self.encoder(given[QUESTION].tokens, given[QUESTION].first)

    def step(self, memory: Memory, state: LstmState, token: Array) -> tuple[Array, LstmState]:
        state = self.lstm.step(state, self.lstm.project(self.words(token)))
        return self.readout(state.hidden, memory, None)[0], state
