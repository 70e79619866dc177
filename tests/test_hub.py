"""Against the real huggingface_hub, and a server of our own that answers as the hub does."""

import hashlib
import json
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest

from onnxscan.support.hub import address_of
from tests.llm.decoders import genai_folder
from tests.support import in_process, one, save


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path, root = urlparse(self.path).path, self.server.root
        self.server.requests.append((self.command, unquote(path)))
        path = path.removeprefix("/datasets")
        if path.startswith(("/api/models/us/zoo/tree/", "/api/datasets/us/zoo/tree/")):
            names = [str(file.relative_to(root)) for file in root.rglob("*") if file.is_file()]
            return self.answer(json.dumps([{"type": "file", "path": x, "size": 1, "oid": "0"} for x in names]).encode())
        if not path.startswith("/us/zoo/resolve/"):
            return self.answer(b"", "RepoNotFound")
        file = root / path.split("/", 5)[5]
        if not file.is_file():
            return self.answer(b"", "EntryNotFound")
        self.server.asked.add(file.name)
        return self.answer(file.read_bytes())

    do_HEAD = do_GET

    def answer(self, content, error=None):
        self.send_response(404 if error else 200)
        headers = {"X-Repo-Commit": "1" * 40, "ETag": hashlib.sha1(content).hexdigest(), "Content-Length": len(content)}
        for name, value in (headers | ({"X-Error-Code": error} if error else {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content if self.command == "GET" else b"")


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.root, server.asked, server.requests = tmp_path / "repo", set(), []
        for folder in ("onnx", "chat"):
            (server.root / folder).mkdir(parents=True)
        model = one("MatMul(x, w)", (2, 32), w=(32, 32))
        save(model, server.root / "onnx", "small.onnx", save_as_external_data=True, location="small.data")
        genai_folder(server.root / "chat")

        def run(*arguments, port=server.server_port, **more):
            own = {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HOME": str(tmp_path / "home"), "NO_PROXY": "*"}
            return in_process(*arguments, env=os.environ | own | more | {"HF_HUB_DISABLE_TELEMETRY": "1"})

        server.run = run
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_weights_are_fetched_only_for_an_option_that_needs_them(hub):
    report = json.loads(hub.run("hf://us/zoo/onnx/small.onnx", "--format", "json").stdout)
    assert (report["model"], report["totals"]["macs"], hub.asked) == ("small.onnx", 2048, {"small.onnx"})
    assert hub.run("hf://us/zoo/onnx/small.onnx", "--measure", "--device", "cpu").returncode == 0
    assert hub.asked == {"small.onnx", "small.data"}


def test_a_folder_for_llm_and_a_repository_for_audit(hub):
    result = json.loads(hub.run("llm", "hf://us/zoo/chat", "--format", "json").stdout)
    assert (result["max_context"], hub.asked) == (256, {"model.onnx", "genai_config.json"})
    rows = json.loads(hub.run("audit", "hf://us/zoo", "--no-cache", "--format", "json").stdout)["models"]
    assert {row["path"]: row["status"] for row in rows} == {"chat/model.onnx": "ok", "onnx/small.onnx": "ok"}


def test_a_wrong_name_or_no_network_gives_the_cause(hub):
    with socket.socket() as unanswering:
        unanswering.bind(("127.0.0.1", 0))
        results = {"cannot be reached": hub.run("hf://us/zoo/onnx/small.onnx", port=unanswering.getsockname()[1])}
    results["has no such file"] = hub.run("hf://us/zoo/other.onnx")
    results["us/none does not exist"] = hub.run("hf://us/none/model.onnx")
    results["hf://OWNER/REPO"] = hub.run("hf://us")
    assert {cause: (result.returncode, cause in result.stderr) for cause, result in results.items()} == dict.fromkeys(
        results, (2, True)
    )


@pytest.mark.parametrize(
    ("address", "asked"),
    [
        ("hf://models/us/zoo", "/us/zoo/resolve/main"),
        ("hf://datasets/us/zoo", "/datasets/us/zoo/resolve/main"),
        ("hf://us/zoo@refs/pr/3", "/us/zoo/resolve/refs/pr/3"),
    ],
)
def test_types_and_revisions_are_read_as_the_hub_writes_them(hub, address, asked):
    assert hub.run(f"{address}/onnx/small.onnx").returncode == 0
    assert ("GET", f"{asked}/onnx/small.onnx") in hub.requests


@pytest.mark.parametrize("text", ["hf://us/zoo@refs/pr/3/a/b.onnx", "hf://datasets/us/zoo@my%2Fbranch/a/b.onnx"])
def test_an_address_survives_a_path_and_its_own_text(text):
    address = address_of(Path(text))
    assert (address.repo, address.path.as_posix()) == ("us/zoo", "a/b.onnx")
    assert address_of(str(address)) == address_of(text) == address


def test_llm_asks_for_nothing_twice_and_then_works_offline(hub):
    first = hub.run("llm", "hf://us/zoo/chat", "--measure", "--device", "cpu", "--generate", "2")
    assert (first.returncode, len(hub.requests)) == (0, len(set(hub.requests)))
    offline = hub.run("llm", "hf://us/zoo/chat", "--format", "json", HF_HUB_OFFLINE="1")
    assert json.loads(offline.stdout)["max_context"] == 256
