"""A model of one input in onnxruntime."""

from typing import Any

import numpy as np
import onnxruntime

from onnxscan.runtime.worker import session


def start(request: dict[str, Any]) -> str:
    session.prepare(request)
    return f"onnxruntime {onnxruntime.__version__}"


def handle(request: dict[str, Any]) -> None:
    """On CUDA, a node that would fall to the CPU is refused: it would say nothing about CUDA."""
    running = session.start(request, session.options(), only_device=True)
    with np.load(request["arrays"]) as stored:
        np.save(request["result"], running.run(None, {running.get_inputs()[0].name: stored["x"]})[0])
