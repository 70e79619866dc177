"""The first node at which a repaired model gives other values than the original."""

from contextlib import suppress

import numpy as np

from onnxscan.commands.fix.sides import Side, Sides
from onnxscan.commands.fix.trials import ProofRun
from onnxscan.errors import RunError
from onnxscan.graph import dtypes
from onnxscan.graph.ir import DATA, Operation
from onnxscan.runtime import tasks
from onnxscan.runtime.distance import Reference

_MOST_BYTES = 1 << 29


def where_they_part(
    sides: Sides, reference: Side, repaired: Side, trial: ProofRun, tolerance: float
) -> Operation | None:
    """Find the first op whose output differs, among the main graph's tensors that both have, or None if unknown."""
    makers = _common_tensors(reference, repaired)
    if reference.task is not tasks.RUN_SAMPLES or not makers:
        return None
    is_whole = len(trial.picks) == len(set(trial.picks)) and len({run for run, _ in trial.picks}) == len(trial.picks)
    runs = (
        [trial.original_feeds[run] for run, _ in trial.picks] if is_whole and trial.picks else trial.original_feeds[:1]
    )
    feeds = trial.feeds if is_whole else runs[0]
    with suppress(RunError):
        expected = sides.outputs(sides.exposing(reference, list(makers)), runs)
        (found,) = sides.outputs(sides.exposing(repaired, list(makers)), [feeds])
        for name, op in makers.items():
            if _differs(np.load(found[name]), [np.load(run[name]) for run in expected], tolerance):
                return op
    return None


def _common_tensors(reference: Side, repaired: Side) -> dict[str, Operation]:
    """Map the tensors that both have to the original's op, in order.

    Of a large model only some are taken, at even steps.
    """
    own = set(reference.graph.model.body.nodes)
    kept = {x for node in repaired.graph.model.body.nodes for x in node.outputs}
    tensors = [
        (tensor, op)
        for op in reference.graph.ops
        for tensor in op.outputs
        if op.node in own and tensor.name in kept and tensor.origin is DATA
        if tensor.type.kind == "tensor" and tensor.dtype in dtypes.BITS
    ]
    step = 1 + sum(tensor.nbytes for tensor, _ in tensors if tensor.type.known) // _MOST_BYTES
    return {tensor.name: op for tensor, op in tensors[::step]}


def _differs(found: np.ndarray, runs: list[np.ndarray], tolerance: float) -> bool:
    """Whether a tensor differs. A batch's samples may lie on any axis, so its values are compared after sorting."""
    expected = runs[0]
    if found.shape != expected.shape:
        found = np.sort(found, axis=None)
        expected = np.sort(np.concatenate([run.ravel() for run in runs]))
    return Reference("", expected).distance_of(found).error > tolerance
