"""MXNet joins the names of a node's blocks with underscores."""

import re

from onnxscan.analyses.modules.names import MAX_DEPTH, ModulePath, shared
from onnxscan.graph.ir import Operation
from onnxscan.graph.model import Node


def mxnet_paths(ops: list[Operation]) -> dict[Node, ModulePath]:
    """`resnetv10_stage1_conv0_fwd`: the network's prefix, the blocks' prefixes, and what the exporter appends."""
    stems = {
        op: re.split(r"_fwd|__|_rnn\d(?!.*_rnn\d)", op.node.outputs[0] if op.node.outputs else "")[0] for op in ops
    }
    paths = {op: tuple(filter(None, stem.split("_")))[:MAX_DEPTH] for op, stem in stems.items()}
    working = [path for op, path in paths.items() if not op.free]
    has_prefix = bool(shared(working)) and any(len(path) > 1 for path in working)
    real = {path[:depth] for path in working for depth in range(len(path) + 1)} | {()}

    def trimmed(path: ModulePath) -> ModulePath:  # The exporter's helper nodes have names that are no modules.
        return next(path[:depth] for depth in range(len(path), -1, -1) if path[:depth] in real)

    return {op.node: trimmed(path)[1 if has_prefix else 0 :] for op, path in paths.items()}
