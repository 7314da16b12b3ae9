"""Where `qdmr-jax parse` writes: to a stream at once, or to a file that a later run can finish."""

import contextlib
import dataclasses
import gzip
import io
import itertools
import logging
import sys
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

from qdmr_jax.cli.parse_formats import STEPS, Format, format_name
from qdmr_jax.cli.parse_input import Question, digest_of
from qdmr_jax.errors import InputError
from qdmr_jax.io.output import atomic_text, resolve_target
from qdmr_jax.io.printable import printable
from qdmr_jax.io.resumable import PartialOutput, Progress
from qdmr_jax.io.sources import is_compressed
from qdmr_jax.outputs import Decomposition

logger = logging.getLogger(__name__)


class Output:
    def __init__(self, form: Format) -> None:
        self._format = form
        self.progress = Progress({})

    def describe_job(self, job: dict[str, Any]) -> None:
        """Adds to what the rows depend on, under names that a message can use."""
        self.progress = dataclasses.replace(self.progress, job=self.progress.job | job)

    def start(self, result_type: type[Decomposition], questions: Iterator[Question]) -> None:
        """Takes from `questions` those that have their rows already."""
        self._format = dataclasses.replace(self._format, result_type=result_type)

    def write(self, questions: Sequence[Question], results: Sequence[Decomposition]) -> None:
        before = self.progress
        after = dataclasses.replace(
            before,
            rows=before.rows + len(results),
            refused=before.refused + sum(bool(result.error) for result in results),
            digest=digest_of(questions, before.digest),
        )
        self.progress = self._store(self._format.window(results, not before.rows), after)

    def finish(self) -> None:
        self._store(self._format.ending(not self.progress.rows), self.progress)

    def _store(self, text: str, progress: Progress) -> Progress:
        raise NotImplementedError


class StreamOutput(Output):
    def __init__(self, form: Format, stream: TextIO) -> None:
        super().__init__(form)
        self._stream = stream

    def _store(self, text: str, progress: Progress) -> Progress:
        if self._stream.isatty():
            text = "\n".join(map(printable, text.replace("\r\n", "\n").split("\n")))
        print(text, end="", file=self._stream, flush=True)
        return progress


class FileOutput(Output):
    def __init__(self, form: Format, path: str, partial: PartialOutput, resume: bool) -> None:
        super().__init__(form)
        self._path, self._partial, self._resume = path, partial, resume
        self._saved = partial.saved()

    def describe_job(self, job: dict[str, Any]) -> None:
        super().describe_job(job)
        if self._resume and self._saved:
            for name, value in job.items():
                if self._saved.job.get(name, value) != value:
                    raise self._mismatch(name)

    def start(self, result_type: type[Decomposition], questions: Iterator[Question]) -> None:
        super().start(result_type, questions)
        saved, folder = self._saved, self._partial.folder
        if saved and self._resume:
            if digest_of(itertools.islice(questions, saved.rows)) != saved.digest:
                raise self._mismatch("input")
            logger.info("Going on after the %d rows in %s", saved.rows, folder)
            self.progress = dataclasses.replace(saved, job=self.progress.job)
        elif saved:
            logger.warning(
                "Starting over; --resume would keep the %d rows in %s", saved.rows, folder
            )
        elif self._resume:
            logger.info("No rows are saved in %s, so this run starts from the first", folder)

    def _mismatch(self, name: str) -> InputError:
        return InputError(
            f"the rows in {self._partial.folder} were made with another {name}; "
            "repeat the first command, or leave out --resume to start over"
        )

    def _store(self, text: str, progress: Progress) -> Progress:
        return self._partial.append(self._encoded(text), progress)

    def finish(self) -> None:
        ending = self._format.ending(not self.progress.rows)
        self._partial.finish(self._encoded(ending), self.progress)

    def _encoded(self, text: str) -> bytes:
        # A command line that is not UTF-8 brings surrogates, which must not end the run.
        data = text.encode(errors="backslashreplace")
        # A gzip file may have many members.
        return gzip.compress(data, mtime=0) if is_compressed(self._path) else data


@contextlib.contextmanager
def open_output(path: str | None, as_json: bool, resume: bool = False) -> Iterator[Output]:
    """Refuses a bad path at once. The caller ends with `finish`."""
    form = Format(format_name(path, as_json))
    target = None if path is None or path == "-" else resolve_target(path)
    if target is None and resume:
        raise InputError("--resume goes on with an unfinished file; give --output FILE")
    if path is None or path == "-":
        yield _standard_output(form)
    elif target is None:
        if is_compressed(path):
            raise InputError(f"{path} is not a plain file; leave out .gz, and pipe it to gzip")
        with atomic_text(path) as stream:
            yield StreamOutput(form, stream)
    else:
        partial = PartialOutput(target)
        with partial.held():
            output = FileOutput(form, path, partial, resume)
            try:
                yield output
            except BaseException:
                if output.progress.rows and (saved := partial.saved()):
                    logger.warning(
                        "Stopped after %d rows, which are kept in %s; "
                        "run the same command with --resume to go on",
                        saved.rows,
                        partial.folder,
                    )
                raise


def _standard_output(form: Format) -> StreamOutput:
    """Data must lose no character, even where the stream's encoding lacks some."""
    if form.name != STEPS and isinstance(sys.stdout, io.TextIOWrapper):
        if form.name == ".csv" and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
        form = dataclasses.replace(form, is_ascii=sys.stdout.encoding.lower() != "utf-8")
    return StreamOutput(form, sys.stdout)
