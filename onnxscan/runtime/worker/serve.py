"""Answer requests, one JSON line each, until stdin closes. This also runs in MXNet's older Python."""

from __future__ import annotations

import json
import os
import queue
import sys
import threading
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from onnxscan.runtime.provider import Context, Provider
from onnxscan.runtime.worker.cuda import CudaUnusable, check_driver


def serve() -> None:
    """Write a first line that says which process this is, and then one in answer to each request."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Frameworks print to stdout.
    print(json.dumps({"pid": os.getpid()}), file=replies, flush=True)
    for line in _requests():
        reply = _answer(json.loads(line))
        sys.stdout.flush()
        print(json.dumps(reply), file=replies, flush=True)


def _requests() -> Iterator[str]:
    """Read the requests in a thread, so that this process ends with its parent even in the middle of a task."""
    lines = open(0, encoding="utf-8")  # noqa: SIM115
    if sys.platform == "win32":  # There, a pending read of stdin can block the loading of libraries.
        return lines
    waiting: queue.SimpleQueue[str] = queue.SimpleQueue()

    def read() -> None:
        for line in lines:
            waiting.put(line)
        os._exit(0)

    threading.Thread(target=read, daemon=True).start()
    return iter(waiting.get, "")


def _answer(request: dict[str, Any]) -> dict[str, Any]:
    provider = Provider(*request["provider"])
    try:
        if provider.gpu is not None:
            check_driver(provider.gpu)  # Before the slow imports: this is how most machines learn to use the CPU.
        function = getattr(import_module(request["module"]), request["function"])
        return {"value": function(request["job"], Context(provider, Path(request["folder"])))}
    except CudaUnusable as error:
        return {"no_cuda": str(error)}
    except Exception as error:  # The errors of onnxruntime and of the frameworks share no base class.
        return {"error": str(error) or repr(error), "kind": type(error).__name__}
