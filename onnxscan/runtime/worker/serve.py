"""Answer requests, one JSON line each, until stdin closes. This also runs in MXNet's older Python."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from importlib import import_module
from typing import Any


def serve(module: str) -> None:
    """The first request goes to the module's `start`, which gives a version, and the others to its `handle`."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Frameworks print to stdout.

    def answer(function: Callable[[Any], object], request: Any) -> None:
        try:
            reply = {"value": function(request)}
        except Exception as error:  # Whatever a framework raises is its answer to the case.
            reply = {"no_cuda" if type(error).__name__ == "CudaUnusable" else "error": str(error) or repr(error)}
        print(json.dumps({**reply, "pid": os.getpid()}), file=replies, flush=True)

    with open(0, encoding="utf-8") as requests:
        answer(lambda request: import_module(module).start(request), json.loads(requests.readline()))
        for line in requests:
            answer(import_module(module).handle, json.loads(line))
