import errno

import huggingface_hub
import pytest
from mock_hub import COMMIT

from qdmr_jax.errors import InputError
from qdmr_jax.io.hub import Repository

CONTENT = b"goats " * 100


@pytest.fixture(autouse=True)
def _one_repository(hub, tmp_path):
    (tmp_path / "file").write_bytes(CONTENT)
    hub.repositories["org/name"] = tmp_path


@pytest.fixture(params=["fetch", "fetch_if_reachable"])
def failure(request):
    def message(name="org/name", revision=None, filename="file"):
        with pytest.raises(InputError) as caught:
            getattr(Repository(name, revision), request.param)(filename)
        assert "\n" not in str(caught.value) and name in str(caught.value)
        return str(caught.value)

    return message


@pytest.mark.parametrize(
    ("status", "headers", "cause"),
    [
        (401, {"X-Error-Code": "GatedRepo"}, "it is gated; accept its terms"),
        (403, {"X-Error-Code": "GatedRepo"}, "it is gated; accept its terms"),
        (401, {"X-Error-Message": "Invalid credentials in Authorization header"}, "the token"),
        (403, {}, "access was refused"),
        (429, {}, "too many requests"),
        (503, {}, "an error (HTTP 503)"),
    ],
)
def test_each_refusal_has_its_own_message(hub, failure, status, headers, cause):
    hub.refusal = status, headers
    assert cause in failure()


def test_a_wrong_name_revision_or_file_is_told_apart(failure):
    assert "no such repository" in failure("org/other")
    assert "has no revision 'v9'" in failure(revision="v9")
    assert "lacks other" in failure(filename="other")
    assert "neither a folder nor a repository's name" in failure("a/b/c")


def test_a_login_page_is_not_taken_for_the_hub(hub, failure):
    hub.refusal = 200, {}
    assert "check HF_ENDPOINT and any proxy" in failure()


def test_no_network_and_offline_mode_are_told_apart(hub, failure, monkeypatch):
    hub.stop()
    assert "cannot be reached" in failure()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert "HF_HUB_OFFLINE is set" in failure()


def test_a_connection_that_keeps_dropping_is_named_and_leaves_no_half_file(hub, failure):
    hub.drops = 100
    assert "keeps breaking off" in failure()
    hub.drops = 2
    assert Repository("org/name").fetch("file").read_bytes() == CONTENT


def test_a_full_disk_is_named(failure, monkeypatch):
    def write(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(huggingface_hub.file_download, "http_get", write)
    assert "cache cannot be written (No space left on device)" in failure()


@pytest.mark.parametrize("revision", [None, COMMIT])
def test_a_fetched_file_needs_no_network(hub, revision):
    Repository("org/name").fetch("file")
    hub.stop()
    assert Repository("org/name", revision).fetch_if_reachable("file").read_bytes() == CONTENT


def test_a_prefetch_asks_once_and_may_fail(hub):
    hub.refusal = 503, {}
    Repository("org/name").prefetch("file")
    assert hub.asked == ["file"]
