"""A first run with no network: the hub is a local mock, and its cache is empty."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

GENERATE_SCRIPT = """
import json, descant
for _ in range(2):
    result = descant.music_generate("jazz for a rainy window", bars=2, tempo=90, audio=False)
    print(json.dumps(result))
"""
QUERY_SCRIPT = (
    "import json, descant; print(json.dumps(descant.query_to_graph('jazz for a rainy window')))"
)


@pytest.fixture
def mock_hub():
    """Drop the first request, and then serve files that are not a valid encoder."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            if "/resolve/" not in self.path:
                return self.send_error(404)
            requests.append((self.command, self.path.rpartition("/")[2]))
            if len(requests) > 1:
                self.send_response(200)
                self.send_header("X-Repo-Commit", "0" * 40)
                self.send_header("ETag", hashlib.sha1(self.path.encode()).hexdigest())
                self.send_header("Content-Length", "2")
                self.end_headers()
            return None

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"{}")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def run_script(script, tmp_path, hub_url, **variables):
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("HF_", "DESCANT_ENCODER"))
    }
    environment |= {
        "HF_HOME": str(tmp_path / "hub"),
        "HF_ENDPOINT": hub_url,
        "no_proxy": "*",
        **variables,
    }
    process = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True
    )
    assert "Retrying" not in process.stderr
    return [json.loads(line) for line in process.stdout.splitlines()]


def test_generation_works_without_the_encoder_and_retries_its_download(tmp_path, mock_hub):
    hub_url, requests = mock_hub
    for result in run_script(GENERATE_SCRIPT, tmp_path, hub_url):
        assert (result["tags"], result["tempo"], result["bars"]) == (["jazz"], 90, 2)
        assert result["notes"] and "could not load the text encoder" in result["notices"][0]
    fetched = [name for method, name in requests if method == "GET"]
    assert fetched == ["tokenizer.json", "model_quantized.onnx"]


def test_offline_mode_sends_no_request_to_the_hub(tmp_path, mock_hub):
    hub_url, requests = mock_hub
    result = run_script(QUERY_SCRIPT, tmp_path, hub_url, HF_HUB_OFFLINE="1")[0]
    assert "could not load the text encoder" in result["notices"][0]
    assert not requests
