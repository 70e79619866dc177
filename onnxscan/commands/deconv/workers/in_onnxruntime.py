"""A model of one input in onnxruntime."""

import numpy as np

from onnxscan.commands.deconv.workers.jobs import CaseJob
from onnxscan.runtime.provider import Context
from onnxscan.runtime.worker import session


def start(job: None, context: Context) -> str:
    session.prepare(context.provider.kind)
    return session.RUNTIME


def handle(job: CaseJob, context: Context) -> None:
    """On CUDA, a node that would fall to the CPU is refused: it would say nothing about CUDA."""
    with np.load(job["arrays"]) as stored:
        provider = context.provider.exact() if stored["x"].dtype == np.float32 else context.provider
        running = session.start({"model": job["model"]}, provider, session.options(), only_device=True)
        np.save(job["result"], running.run(None, {running.get_inputs()[0].name: stored["x"]})[0])
