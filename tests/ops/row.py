"""One node and what it costs."""

from dataclasses import KW_ONLY, dataclass, field

import numpy as np
import onnx

from tests.support import build

MS, ML = "com.microsoft.", "ai.onnx.ml."

QUANTISED = {"s": 0.5, "z": np.uint8(1)}
"""A scale and a zero point."""


def u8(*shape):
    return np.ones(shape, np.uint8)


def i8(*shape):
    return np.ones(shape, np.int8)


@dataclass(frozen=True, eq=False)
class Row:
    """The figures are hand arithmetic on docs/operators.md and docs/counting.md, never onnxscan's own output."""

    call: str
    """The node, in ONNX's text syntax."""
    x: str
    """The type of the graph's only input, such as `float[2,8]`."""
    stored: dict = field(default_factory=dict)
    """The initializers, as `build` takes them."""
    _: KW_ONLY
    outputs: str = "y"
    before: str = ""
    """Nodes that cost nothing and make what the node needs, such as a sequence."""
    opset: int | None = None
    """The version of the node's domain. By default 20 for ai.onnx, and 1 for any other."""
    feed: object = None
    """A value for x, where ones will not do."""
    run: bool = False
    """Whether the shapes depend on the feed, so that the scan has to run the model."""

    macs: int | None = 0
    """None if the node's cost cannot be known."""
    flops: int = 0
    """Beyond the 2 of each MAC."""
    dmas: int | None = None
    params: int | None = None
    """This and `dmas` are checked only where they are given."""
    shapes: dict | None = None
    """The outputs' shapes by the schema, only where onnxruntime cannot run the node on a CPU."""

    loads: bool = True
    """False if the node is a sketch that onnxruntime would refuse, such as a search with made-up subgraphs."""

    @property
    def operator(self):
        """The key, such as `Conv` or `com.microsoft.Attention`."""
        return self.call.partition("(")[0].partition("<")[0]

    def model(self):
        """A new model that ends in the node, with output types left for inference."""
        model = build(f"({self.x} x) => (float y) {{ {self.before} {self.outputs} = {self.call} }}", **self.stored)
        node = model.graph.node[-1]
        versions = {"": 20, node.domain: self.opset or (1 if node.domain else 20)}
        del model.graph.output[:], model.opset_import[:]
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.output if name)
        model.opset_import.extend(onnx.helper.make_opsetid(*pair) for pair in versions.items())
        return model
