"""How far the output of one run is from that of another."""

import numpy as np

from onnxscan.graph.weights import Array


def relative_error(found: Array, expected: Array) -> float:
    """The L2 distance as a share of the expected norm, where that is finite. Infinite if the shapes differ."""
    if found.shape != expected.shape or not {found.dtype.kind, expected.dtype.kind} <= set("biuf"):
        return 0 if np.array_equal(found, expected) else np.inf
    finite = np.isfinite(expected)
    x, y = found[finite].astype(np.float64), expected[finite].astype(np.float64)
    with np.errstate(all="ignore"):
        distance = np.linalg.norm(x - y)
        return float(np.nan_to_num(distance / np.linalg.norm(y), nan=np.inf, posinf=np.inf)) if distance else 0
