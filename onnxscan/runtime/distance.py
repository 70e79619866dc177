"""How far the output of one run is from that of another."""

from collections.abc import Mapping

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


def worst_error(found: Mapping[str, str], expected: Mapping[str, str]) -> float:
    """Over the files of the outputs, by name. Infinite if one is missing, or where nothing is known to be right."""
    errors = [0.0]
    for name, path in expected.items():
        right = np.load(path)
        if name not in found or (right.dtype.kind == "f" and np.isnan(right).any()):
            return np.inf
        errors.append(relative_error(np.load(found[name]), right))
    return max(errors)
