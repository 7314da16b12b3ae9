"""A Hugging Face Hub on loopback, which answers as the real one's client expects."""

import contextlib
import hashlib
import http.server
import threading
import time
import types
from pathlib import Path

from huggingface_hub import constants, file_download
from huggingface_hub.utils import _http

COMMIT = "c0ffee" * 6 + "c0de"


class _Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        hub = self.server
        name, is_file, rest = self.path.lstrip("/").partition("/resolve/")
        revision, _, filename = rest.partition("/")
        if is_file:
            hub.asked.append(filename)
        if hub.refusal:
            return self._answer(*hub.refusal)
        if name not in hub.repositories:
            return self._answer(401, {"X-Error-Code": "RepoNotFound"})
        if revision not in ("main", "v1", COMMIT):
            return self._answer(404, {"X-Error-Code": "RevisionNotFound"})
        if not (path := hub.repositories[name] / filename).is_file():
            return self._answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT})
        body = path.read_bytes()
        tag = hashlib.sha256(body).hexdigest()
        return self._answer(200, {"X-Repo-Commit": COMMIT, "ETag": f'"{tag}"'}, body)

    do_HEAD = do_GET

    def _answer(self, status, headers, body=b""):
        self.send_response(status)
        for key, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command == "GET":
            if body and self.server.drops:
                self.server.drops -= 1
                body = body[: len(body) // 2]
            self.wfile.write(body)


class MockHub(http.server.HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.repositories: dict[str, Path] = {}
        self.asked = []  # file names
        self.refusal = None  # a status and headers, for every request
        self.drops = 0  # how many of the next downloads break off

    def stop(self):
        self.shutdown()
        self.server_close()


@contextlib.contextmanager
def serving(monkeypatch, cache):
    """The client talks only to the mock, with no token, an empty cache and no waits to retry."""
    hub = MockHub()
    url = f"http://127.0.0.1:{hub.server_port}"
    for name, value in {
        "ENDPOINT": url,
        "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(cache),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for module in (file_download, _http):
        monkeypatch.setattr(module, "time", types.SimpleNamespace(**vars(time) | {"sleep": id}))
    threading.Thread(target=hub.serve_forever, args=(0.005,), daemon=True).start()
    try:
        yield hub
    finally:
        hub.stop()
