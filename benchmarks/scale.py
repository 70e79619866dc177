"""How a scan grows with the number of nodes and with the size of the weights, beside onnx's own shape inference."""

import sys
import tempfile
from pathlib import Path

import onnx
from onnx import TensorProto, helper
from timing import ONNXSCAN, print_row, side_by_side

PEER = "import sys, onnx; onnx.shape_inference.infer_shapes(onnx.load(sys.argv[1]).SerializeToString())"
LOAD = "import sys, onnx; onnx.load(sys.argv[1])"


def save(path: Path, nodes: list[onnx.NodeProto], weights: list[TensorProto], width: int) -> Path:
    ends = "t0", nodes[-1].output[0]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width]) for name in ends)
    graph = helper.make_graph(nodes, "chain", [x], [y], weights)
    path.write_bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]).SerializeToString())
    return path


def many_nodes(folder: Path, count: int) -> Path:
    nodes, weights = [], []
    for i in range(count):
        kind = ("MatMul", "Add", "Relu", "Softmax")[i % 4]
        inputs = [f"t{i}", f"w{i}"][: 2 if i % 4 < 2 else 1]
        nodes.append(helper.make_node(kind, inputs, [f"t{i + 1}"], name=f"/stage{i // 1000}/block{i // 4}/{kind}"))
        if len(inputs) == 2:
            dims = [8, 8] if kind == "MatMul" else [1, 8]
            weights.append(
                TensorProto(name=inputs[1], data_type=TensorProto.FLOAT, dims=dims, raw_data=bytes(32 * dims[0]))
            )
    return save(folder / f"{count}.onnx", nodes, weights, 8)


def large_weights(folder: Path) -> Path:
    width, layers = 8192, 10
    weights = []
    with (folder / "weights.bin").open("wb") as file:
        for i in range(layers):
            weights.append(
                TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT, dims=[width, width], data_location="EXTERNAL")
            )
            for key, value in (("location", "weights.bin"), ("offset", file.tell()), ("length", 4 * width**2)):
                weights[-1].external_data.add(key=key, value=str(value))
            file.write(bytes(4 * width**2))
    nodes = [helper.make_node("MatMul", [f"t{i}", f"w{i}"], [f"t{i + 1}"]) for i in range(layers)]
    return save(folder / "large.onnx", nodes, weights, width)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print_row("Model", "onnxscan", "onnx")
        for label, path, peer in (
            ("10,000 nodes", many_nodes(Path(name), 10_000), PEER),
            ("100,000 nodes", many_nodes(Path(name), 100_000), PEER),
            ("2.5 GiB of external weights", large_weights(Path(name)), LOAD),
        ):
            print_row(label, *side_by_side([ONNXSCAN, path, "--strict"], [sys.executable, "-c", peer, path], repeats=3))
