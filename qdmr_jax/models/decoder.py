"""What a model family gives for parsing."""

import abc
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

from qdmr_jax.errors import InputError
from qdmr_jax.limits import MAX_QUESTION_CHARACTERS
from qdmr_jax.outputs import Decomposition, Step
from qdmr_jax.search.settings import Settings, check_top_k
from qdmr_jax.tasks.qdmr.calibration import Calibration
from qdmr_jax.tasks.qdmr.faithfulness import omitted_words
from qdmr_jax.tasks.qdmr.graph import Graph, references
from qdmr_jax.tasks.qdmr.operators import operator_of


def tidy(text: object, what: str = "question") -> str:
    """One spelling for texts that look alike."""
    if not isinstance(text, str):
        raise InputError(f"a {what} must be text, not {type(text).__name__}")
    return " ".join(unicodedata.normalize("NFC", text).split())


def check_question(question: str) -> None:
    """Refuses what no model can read."""
    if not question:
        raise InputError("the question is empty")
    if len(question) > MAX_QUESTION_CHARACTERS:
        raise InputError(
            f"the question has {len(question)} characters and the limit is "
            f"{MAX_QUESTION_CHARACTERS}; shorten it"
        )
    try:
        question.encode()
    except UnicodeEncodeError:
        raise InputError("the question is not valid Unicode; give it as UTF-8") from None


def graph_result(question: str, text: str, log_prob: float) -> Decomposition:
    """For a model that writes BREAK's text, and scores only the whole: steps share it evenly."""
    try:
        graph = Graph.from_text(text)
    except InputError as error:
        return Decomposition._refused(question, f"the model wrote no valid graph: {error}")
    share, omitted = log_prob / len(graph.steps), omitted_words(question, graph.steps)
    return Decomposition(
        question_text=question,
        decomposition=str(graph),
        log_prob=log_prob,
        confidence=Calibration().confidence(log_prob, bool(omitted)),
        omitted=omitted,
        steps=tuple(Step(step, references(step), operator_of(step), share) for step in graph.steps),
    )


class RowVerdict(NamedTuple):
    verdict: str  # exact, equivalent, vocabulary, search, model or refused
    best: Decomposition
    gold_log_prob: float | None = None  # only where the search or the model is to blame
    unknown_words: tuple[str, ...] = ()
    error: str | None = None


class Decoder(abc.ABC):
    """A loaded model. Threads share it. `request` and `decode` are all that it must have."""

    NAME: ClassVar[str] = "this model"  # for messages
    BEAM: ClassVar[int] = 1  # the width of its paper's search
    result_type: ClassVar[type[Decomposition]] = Decomposition

    batch_size = 192  # the questions that keep all of its devices busy

    @abc.abstractmethod
    def request(self, question: str) -> Any:
        """The question, made ready for `decode`. Raises InputError to refuse it."""

    @abc.abstractmethod
    def decode(
        self, requests: Sequence[Any], settings: Settings
    ) -> Iterator[tuple[int, Decomposition]]:
        """Each request's index and result, in any order."""

    def beam_width(self, settings: Settings) -> int:
        """The most results that this search can give for a question."""
        return settings.single_beam or self.BEAM

    def warm_up(self, settings: Settings) -> None:
        self.parse_all(["warm up"], settings)

    def with_words(self, words: tuple[str, ...]) -> "Decoder":
        """The same model, with these words in every question's vocabulary."""
        raise InputError(f"{self.NAME} takes no extra words; use a transition parser")

    def parse_from(self, question: str, prefix: Graph, settings: Settings) -> Decomposition:
        raise InputError(f"{self.NAME} takes no prefix; use a transition parser")

    def score(self, question: str, graph: Graph) -> Decomposition:
        raise InputError(f"{self.NAME} scores no steps; use a transition parser")

    def explain(self, question: str, settings: Settings, gold: Graph | None = None) -> Any:
        """An `Explanation`, for `qdmr-jax explain`."""
        raise InputError(f"{self.NAME} has no actions to show; use a transition parser")

    def verdicts(
        self,
        questions: Sequence[str],
        golds: Sequence[Graph],
        settings: Settings,
        progress: Callable[[], object] | None = None,
    ) -> list[RowVerdict]:
        """What is to blame on each of many rows, for `qdmr-jax explain --input`."""
        raise InputError(f"{self.NAME} gives no verdicts; use a transition parser")

    def parse_all(
        self,
        questions: Sequence[str],
        settings: Settings,
        progress: Callable[[], object] | None = None,
    ) -> list[Decomposition]:
        """A result for each question, in order. A refused question's has `error` set."""
        check_top_k(settings.top_k, self.beam_width(settings))
        results: dict[int, Decomposition] = {}

        def record(index: int, result: Decomposition) -> None:
            results[index] = result
            if progress:
                progress()

        accepted, requests = [], []
        for index, question in enumerate(questions):
            text = ""
            try:
                check_question(text := tidy(question))
                requests.append(self.request(text))
                accepted.append(index)
            except InputError as error:
                record(index, self.result_type._refused(text, str(error)))
        for at, result in self.decode(requests, settings):
            record(accepted[at], result)
        return [results[index] for index in range(len(questions))]
