"""Weights that make the file larger than it needs to be."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from onnxscan.checks.context import CheckContext
from onnxscan.findings import Finding, one_for_each_code
from onnxscan.graph import dtypes
from onnxscan.graph.weights import Stored, WeightsUnavailable
from onnxscan.render.text import byte_size, first_few

_SMALLEST_TWIN, _SMALLEST_VECTOR_TWIN = 64, 1 << 14
"""Bytes. Smaller tensors, such as biases that are still zero, are often equal by chance."""


def unused_initializers(context: CheckContext) -> Iterator[Finding]:
    unused = []
    for body in context.graph.model.body.walk():
        read = {*body.outputs, *(name for node in body.nodes for name in node.reads)}
        unused += [stored for name, stored in body.initializers.items() if name not in read]
    if unused:
        size = byte_size(sum(stored.nbytes for stored in unused if stored.dtype in dtypes.BITS))
        message = f"No node reads the initializers {first_few([stored.name for stored in unused], 3)} ({size})."
        yield Finding(code="unused_initializers", message=message, fix="Remove them from the file.")


def duplicate_weights(context: CheckContext) -> list[Finding]:
    """Report weights that are equal. Only tensors whose first values agree are read in full."""
    owned = context.evaluation.structure.owned_weights
    weights = {held.tensor.stored: None for held in owned if held.params and held.tensor and held.tensor.stored}
    groups = [[s for s in weights if s.nbytes >= (_SMALLEST_TWIN if len(s.shape) > 1 else _SMALLEST_VECTOR_TWIN)]]
    # Split the groups by type and shape, then by their first 256 values, then by all values.
    for chunks, size in ((0, 0), (1, 256), (None, 0)):
        split: dict[object, list[Stored]] = defaultdict(list)
        for stored in (stored for group in groups for stored in group):
            with suppress(WeightsUnavailable):
                digest = hashlib.blake2b()
                for chunk in islice(stored.chunks(size), chunks):
                    digest.update(chunk[: size or None].tobytes())
                split[stored.dtype, stored.shape, digest.digest()].append(stored)
        groups = [group for group in split.values() if len(group) > 1]
    found = []
    for group in sorted(groups, key=lambda group: -group[0].nbytes * (len(group) - 1)):
        if (copies := len({tuple(stored.places()) or stored for stored in group})) > 1:
            names = [stored.name for stored in group]
            saved = byte_size(group[0].nbytes * (copies - 1))
            message = f"{first_few(names, 3)} are equal: one copy would save {saved}."
            found.append(Finding(code="duplicate_weights", message=message, fix="Let their nodes read one tensor."))
    return one_for_each_code(found)
