"""Files from the Hugging Face Hub, and why one did not come.

Its client is imported at first use, since a model with no backbone does without.
"""

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from qdmr_jax.errors import InputError

_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_COMMIT = re.compile("[0-9a-f]{40}")
_PREFETCH_SECONDS = 2


def is_hub_name(name: str) -> bool:
    """Whether it has the form org/name."""
    return bool(_NAME.fullmatch(name))


def is_commit(revision: str | None) -> bool:
    return bool(revision and _COMMIT.fullmatch(revision))


class FetchError(InputError):
    """A file did not come."""


class MissingFile(FetchError):
    """The repository is there, but this file is not."""


@dataclasses.dataclass(frozen=True)
class Repository:
    name: str
    revision: str | None = None

    def _in_snapshot(self, filename: str) -> Path | None:
        """A commit's file, by the cache's documented layout: the client takes 0.3 s to import."""
        from huggingface_hub import constants

        if not (is_hub_name(self.name) and is_commit(self.revision)):
            return None
        folder = "models--" + self.name.replace("/", "--")
        path = Path(constants.HF_HUB_CACHE, folder, "snapshots", str(self.revision), filename)
        with contextlib.suppress(OSError):
            return path if path.is_file() else None
        return None

    def cached(self, filename: str) -> Path | None:
        """The copy that was fetched last, with no use of the network."""
        if path := self._in_snapshot(filename):
            return path
        from huggingface_hub import try_to_load_from_cache

        with self._explained(filename):
            found = try_to_load_from_cache(self.name, filename, revision=self.revision)
        return Path(found) if isinstance(found, str) else None

    def fetch(self, filename: str) -> Path:
        if path := self._in_snapshot(filename):
            return path
        from huggingface_hub import hf_hub_download

        with self._explained(filename):
            return Path(hf_hub_download(self.name, filename, revision=self.revision))

    def fetch_if_reachable(self, filename: str, seconds: float | None = None) -> Path:
        """Fails at once where there is no network. `fetch` would go on trying for 20 seconds."""
        if path := self._in_snapshot(filename):
            return path
        from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url

        if not self.cached(filename):
            with self._explained(filename):
                url = hf_hub_url(self.name, filename, revision=self.revision)
                get_hf_file_metadata(url, timeout=seconds or constants.HF_HUB_ETAG_TIMEOUT)
        return self.fetch(filename)

    def prefetch(self, filename: str) -> None:
        """For a file that only a later command needs, so a failure is left for that to report."""
        with contextlib.suppress(InputError):
            self.fetch_if_reachable(filename, _PREFETCH_SECONDS)

    @contextlib.contextmanager
    def _explained(self, filename: str) -> Iterator[None]:
        import httpx2
        from huggingface_hub import errors

        try:
            yield
        except errors.RemoteEntryNotFoundError as error:
            raise MissingFile(f"{self.name} on the Hugging Face Hub lacks {filename}") from error
        # The Xet client, which fetches large files, raises RuntimeError.
        except (OSError, ValueError, RuntimeError, httpx2.HTTPError, errors.XetDownloadError) as e:
            is_wrapped = isinstance(e, errors.LocalEntryNotFoundError) and e.__cause__
            raise FetchError(
                f"cannot fetch {filename} of {self.name} from the Hugging Face Hub: "
                + self._cause_and_mend(e.__cause__ if is_wrapped else e)
            ) from e

    def _cause_and_mend(self, error: BaseException | None) -> str:
        import httpx2
        from huggingface_hub import errors

        match error:
            case errors.GatedRepoError():
                return "it is gated; accept its terms on its page, then run `hf auth login`"
            case errors.RepositoryNotFoundError():
                return (
                    "there is no such repository, or it is private; "
                    "check the name, or run `hf auth login`"
                )
            case errors.RevisionNotFoundError():
                return f"it has no revision {self.revision!r}; name a branch, tag or commit of it"
            case errors.HFValidationError():
                return "that is neither a folder nor a repository's name; check it"
            case errors.HfHubHTTPError():
                return _refusal(error.response.status_code)
            case errors.OfflineModeIsEnabled():
                return "HF_HUB_OFFLINE is set and the file is not in the cache; run once without it"
            case errors.FileMetadataError():
                return "something else answered in its place; check HF_ENDPOINT and any proxy"
            case httpx2.ConnectError() | httpx2.ConnectTimeout() | httpx2.ProxyError():
                return (
                    "it cannot be reached; check the connection, or use a model folder made "
                    "with `qdmr-jax export --standalone`"
                )
            case OSError(errno=int()):
                return f"its cache cannot be written ({error.strerror}); mend that, or set HF_HOME"
        return f"the connection keeps breaking off ({type(error).__name__}); try again"


def _refusal(status: int) -> str:
    if status in (401, 403):
        return f"access was refused (HTTP {status}); check the token with `hf auth whoami`"
    if status == 429:
        return "it has had too many requests (HTTP 429); wait, or run `hf auth login`"
    return f"it answered with an error (HTTP {status}); try again later"
