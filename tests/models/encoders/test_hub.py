import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from landsift.api import Cancelled, LandSiftError, RasterInput
from landsift.engine.client import Engine
from landsift.options.encoder import PRESETS

pytestmark = pytest.mark.slow


class SlowHub(BaseHTTPRequestHandler):
    """Starts to send 600 MB, slowly."""

    def do_HEAD(self):
        self.server.paths.append(self.path)
        self.send_response(200)
        self.send_header("X-Repo-Commit", PRESETS["clip-vit-b32"].revision)
        self.send_header("ETag", '"abc"')
        self.send_header("Content-Length", str(600 * 10**6))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        try:
            for _ in range(600):
                self.wfile.write(bytes(10**6))
                time.sleep(0.05)
        except ConnectionError:
            pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), SlowHub) as server:
        server.paths = []
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        yield server


@pytest.fixture
def build(site, tmp_path):
    engine = Engine(lambda: Path(sys.executable))
    arguments = {"rasters": [RasterInput(str(site / "meadow.tif"))]}
    yield lambda *hooks: engine.jobs(*hooks).build_index(
        **arguments, output=tmp_path / "new.landsift"
    )
    engine.close()


def test_a_download_is_pinned_shows_progress_and_can_be_cancelled(hub, build):
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    notes = []
    with pytest.raises(Cancelled):
        build(lambda _, note: notes.append(note), lambda: "MB downloaded" in "".join(notes))
    hub.shutdown()
    assert "of 600 MB downloaded, about" in "".join(notes)
    assert PRESETS["clip-vit-b32"].revision in hub.paths[0]


def test_no_network_names_cause_and_remedy_and_leaves_nothing(hub, build, tmp_path):
    hub.server_close()
    with pytest.raises(LandSiftError, match=r"could not be downloaded.*local checkpoint"):
        build()
    assert not list(tmp_path.glob("new.landsift*"))
