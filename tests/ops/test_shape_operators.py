"""Random nodes of the operators that move shapes, at every opset, against the shapes that onnxruntime gives."""

import random
from math import prod

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import onnxscan
from tests.support import session_of, shapes

EXTREMES = [2**31 - 1, -(2**31), 2**31, 2**63 - 1, -(2**63), -(2**63) + 1, 1000, -1000]
REDUCTIONS = ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare"]
CASES_PER_OPSET = 12


class Case:
    """A graph on one input x. A method that is named after an operator adds a node of it, which may be invalid."""

    def __init__(self, seed, opset):
        self.random, self.opset, self.nodes, self.stored = random.Random(seed), opset, [], {}
        self.shape = [self.pick(0, 1, 1, 1, 2, 2, 3, 3, 4, 5) for _ in range(self.pick(0, 1, 2, 2, 3, 3, 4, 4))]
        self.rank = len(self.shape)

    def pick(self, *choices):
        return self.random.choice(choices)

    def axis(self, rank=None):
        rank = self.rank if rank is None else rank
        return self.random.randint(-rank, max(0, rank - 1))

    def axes(self, among=None, rank=None, count=None):
        """Unsorted, some of them negative, and perhaps none."""
        rank = self.rank if rank is None else rank
        among = range(rank) if among is None else among
        chosen = self.random.sample(among, self.random.randint(0, len(among)) if count is None else count)
        return [axis - self.pick(0, rank) for axis in chosen]

    def integers(self, shape, low, high):
        return np.array([self.random.randint(low, max(low, high)) for _ in range(prod(shape))], int).reshape(shape)

    def add(self, op_type, *inputs, outputs=1, **attributes):
        """A list is stored as int64, and None leaves an input or an attribute out."""
        names = []
        for given in inputs:
            names.append("" if given is None else given if isinstance(given, str) else f"c{len(self.stored)}")
            if given is not None and not isinstance(given, str):
                self.stored[names[-1]] = np.array(given, np.int64) if isinstance(given, list) else np.asarray(given)
        while not names[-1]:
            names.pop()
        node = helper.make_node(op_type, names, [f"t{len(self.nodes)}_{index}" for index in range(outputs)])
        for name, value in attributes.items():
            if value is not None:
                kind = onnx.AttributeProto.INTS if isinstance(value, list) else None
                node.attribute.append(helper.make_attribute(name, value, attr_type=kind))
        self.nodes.append(node)
        return node.output[0]

    def add_with(self, op_type, since, operands, x="x", **attributes):
        """The operands are attributes before the opset `since`, and inputs from then on."""
        if self.opset < since:
            return self.add(op_type, x, **operands, **attributes)
        return self.add(op_type, x, *operands.values(), **attributes)

    def since(self, opset, *choices):
        return self.pick(None, *choices) if self.opset >= opset else None

    def unsqueeze(self):
        count = self.pick(0, 1, 1, 2, 3)
        self.add_with("Unsqueeze", 13, {"axes": self.axes(rank=self.rank + count, count=count)})

    def squeeze(self):
        ones = [axis for axis, size in enumerate(self.shape) if size == 1]
        self.add_with("Squeeze", 13, {"axes": self.pick(None, self.axes(ones), self.axes(ones) * self.pick(1, 2))})

    def concat(self):
        axis, parts = self.axis(), ["x"]
        for _ in range(self.pick(0, 1, 2)):
            shape = [self.pick(0, 1, 2) if axis in (i, i - self.rank) else n for i, n in enumerate(self.shape)]
            odd = [self.pick(0, 0, 2) for _ in shape]
            parts.insert(self.pick(0, 1), np.ones(self.pick(shape, shape, shape, odd), np.float32))
        self.add("Concat", *parts, axis=axis)

    def slice(self, x="x", rank=None):
        axes = self.axes(rank=rank)
        operands = {name: [self.pick(*EXTREMES, *range(-6, 7)) for _ in axes] for name in ("starts", "ends")}
        operands["axes"] = self.pick(None, axes, axes)
        if self.opset >= 10:
            steps = [self.pick(1, 2, 3, -1, -1, -2, self.pick(*EXTREMES)) for _ in axes]
            operands["steps"] = self.pick(None, steps, steps)
        return self.add_with("Slice", 10, operands, x)

    def split(self):
        axis, count = self.axis(), self.pick(1, 2, 3)
        length = self.shape[axis] if self.rank else 0
        cuts = [0, *sorted(self.random.randint(0, length) for _ in range(count - 1)), length]
        sizes = self.pick(None, np.diff(cuts).tolist())
        more = {"num_outputs": count} if sizes is None and self.opset >= 18 else {}
        self.add_with("Split", 13, {"split": sizes}, axis=axis, outputs=count, **more)

    def indices(self, shape, axis):
        length = self.shape[axis] if self.rank else 0
        return self.integers(shape, -length, length - 1)

    def gather(self):
        axis = self.axis()
        self.add("Gather", "x", self.indices(self.pick((), (0,), (1,), (3,), (2, 2), (2, 0)), axis), axis=axis)

    def gather_elements(self):
        axis = self.axis()
        shape = [self.random.randint(0, size) for size in self.shape]
        self.add("GatherElements", "x", self.indices(shape, axis), axis=axis)

    def gather_nd(self):
        batch = self.since(12, 0, 1, 2)
        shape = [*self.shape[: batch or 0], *self.pick((), (2,), (0,), (2, 3)), self.random.randint(0, self.rank)]
        self.add("GatherND", "x", self.integers(shape, -1, 0), batch_dims=batch)

    def reshape(self):
        target = self.random.sample(self.shape, self.rank) + [1] * self.pick(0, 0, 1)
        if len(target) > 1 and self.pick(True, False):
            target[:2] = [target[0] * target[1]]
        for special in self.pick((), (0,), (-1,), (0, -1)) if target else ():
            target[self.random.randrange(len(target))] = special
        self.add("Reshape", "x", target, allowzero=self.since(14, 0, 1))

    def flatten(self):
        self.add("Flatten", "x", axis=self.pick(None, self.axis(), self.axis(), self.rank))

    def transpose(self):
        order = self.random.sample(range(self.rank), self.rank)
        self.add("Transpose", "x", perm=self.pick(None, order, order, self.axes(count=self.rank)))

    def expand(self):
        target = [self.pick(0, 1, 3) if size == 1 else self.pick(1, size) for size in [1, *self.shape]]
        self.add("Expand", "x", target[self.random.randint(0, len(target)) :])

    def tile(self):
        self.add("Tile", "x", [self.pick(0, 1, 2, 3) for _ in self.shape])

    def pad(self):
        axes = self.since(18, self.axes())
        pads = [self.pick(0, 0, 1, 2, -1) for _ in range(2 * len(self.shape if axes is None else axes))]
        more = {} if axes is None else {"constant_value": None, "axes": axes}
        self.add_with("Pad", 11, {"pads": pads, **more}, mode=self.pick(None, None, "edge", "reflect"))

    def shape_of(self):
        bounds = {name: self.since(15, *range(-6, 7)) for name in ("start", "end")}
        self.as_shape(self.add("Shape", "x", **bounds))

    def size(self):
        self.add("Size", "x")

    def reduce(self):
        name = self.pick(*REDUCTIONS)
        since = 13 if name == "Sum" else 18
        options = {"keepdims": self.pick(None, 0, 1), "noop_with_empty_axes": self.since(since, 0, 1)}
        axes = self.pick(None, self.axes(), self.axes(), self.axes() * 2)
        self.add_with("Reduce" + name, since, {"axes": axes}, **options)

    def search(self):
        self.add(self.pick("ArgMax", "ArgMin"), "x", axis=self.pick(None, self.axis()), keepdims=self.pick(None, 0, 1))

    def top_k(self):
        k = self.pick(0, 1, 2)
        self.add_with("TopK", 10, {"k": k if self.opset < 10 else [k]}, axis=self.pick(None, self.axis()), outputs=2)

    def softmax(self):
        self.add(self.pick("Softmax", "LogSoftmax", "Hardmax"), "x", axis=self.pick(None, self.axis(), self.axis()))

    def one_hot(self):
        depth = self.pick(np.int64(3), [2], np.float32(2.5))
        indices = self.add("Cast", "x", to=TensorProto.INT64)
        self.add("OneHot", indices, depth, np.float32([0, 1]), axis=self.pick(None, self.axis(self.rank + 1)))

    def compress(self):
        condition = self.integers([self.pick(0, 1, 2, 3, 7)], 0, 1).astype(bool)
        self.add("Compress", "x", condition, axis=self.pick(None, self.axis(), self.axis()))

    def cum_sum(self):
        self.add("CumSum", "x", np.int64(self.axis()))

    def trilu(self):
        self.add("Trilu", "x")

    def scatter(self):
        axis = self.axis()
        self.add(
            "Scatter" if self.opset < 11 else "ScatterElements", "x", self.indices(self.shape, axis), "x", axis=axis
        )

    def as_shape(self, vector):
        """Shows the values of a vector as the shape of a tensor."""
        self.add("Expand", np.float32(1), vector)

    def sliced_shape(self):
        self.as_shape(self.slice(self.add("Shape", "x"), rank=1))

    def gathered_shape(self):
        indices = self.integers(self.pick((), (0,), (1,), (3,)), -self.rank, self.rank - 1)
        taken = self.add("Gather", self.add("Shape", "x"), indices, axis=self.pick(None, 0, -1))
        self.as_shape(taken if indices.ndim else self.add_with("Unsqueeze", 13, {"axes": [self.pick(0, -1)]}, taken))

    def joined_shape(self):
        shape = self.add("Shape", "x")
        parts = [self.pick(shape, [], [2], self.slice(shape, rank=1)) for _ in range(self.pick(1, 2, 3))]
        self.as_shape(self.add("Concat", *parts, axis=self.pick(0, -1)))

    def split_shape(self):
        cut = self.random.randint(0, self.rank)
        shape = self.add("Shape", "x")
        self.as_shape(self.add_with("Split", 13, {"split": [cut, self.rank - cut]}, shape, axis=-1, outputs=2))

    def reduced_shape(self):
        name = self.pick("Prod", "Sum", "Max", "Min")
        axes = self.pick(None, [], [0], [-1])
        shape = self.add("Concat", self.add("Shape", "x"), [2], axis=0)
        self.as_shape(self.add_with("Reduce" + name, 13 if name == "Sum" else 18, {"axes": axes}, shape))

    def model(self, shape):
        x = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)
        outputs = [onnx.ValueInfoProto(name=name) for node in self.nodes for name in node.output]
        stored = [numpy_helper.from_array(array, name) for name, array in self.stored.items()]
        graph = helper.make_graph(self.nodes, "graph", [x], outputs, stored)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)

    def real_shapes(self):
        """None if onnxruntime refuses the graph. It is not told the input's shape, so only its kernels have a say."""
        model = self.model(None)
        try:
            results = session_of(model).run(None, {"x": np.ones(self.shape, np.float32)})
        except Exception:  # Its errors have no common class.
            return None
        return {output.name: result.shape for output, result in zip(model.graph.output, results, strict=True)}


KINDS = """unsqueeze squeeze concat slice split gather gather_elements gather_nd reshape flatten transpose expand tile
pad shape_of size reduce search top_k softmax one_hot compress cum_sum trilu scatter sliced_shape gathered_shape
joined_shape split_shape reduced_shape"""


@pytest.mark.parametrize("kind", KINDS.split())
def test_wherever_onnxruntime_runs_the_scan_has_its_shapes(kind):
    wrong, ran = [], 0
    for opset in range(7, onnx.defs.onnx_opset_version() + 1):
        for number in range(CASES_PER_OPSET):
            case = Case(f"{kind} {opset} {number}", opset)
            getattr(case, kind)()
            if (real := case.real_shapes()) is None:
                continue
            ran += 1
            report = onnxscan.scan(case.model(case.shape))
            if not report.complete or shapes(report) != real:
                wrong.append(
                    (
                        opset,
                        onnx.printer.to_text(case.model(case.shape).graph),
                        real,
                        shapes(report),
                        report.diagnostics,
                    )
                )
    assert not wrong
    assert ran > 3 * CASES_PER_OPSET
