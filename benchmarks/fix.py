"""`onnxscan fix` on trained models and on one over 2 GB, beside onnx's version converter.

Needs the extra `hub`, uv for the older onnxruntime, and the file of export_dinov2.py. Each written file is judged
without onnxscan: by a plain session, on other inputs than the proof had.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper
from timing import BIG, ONNXSCAN, once, print_row

Feeds = dict[str, np.ndarray]

CONVERTER = """import sys, onnx
model = onnx.version_converter.convert_version(onnx.load(sys.argv[1]), int(sys.argv[2]))
model.ir_version = min(model.ir_version, 9)
onnx.save(model, sys.argv[3])"""
ONLY_REWRITING = """import sys
from pathlib import Path
from onnxscan.case import Case, opened
from onnxscan.edit.publish import save
from onnxscan.repair.draft import Draft
from onnxscan.support.arguments import Request
with opened(sys.argv[1]) as prepared:
    draft = Draft(Case(prepared, Request()))
    draft.lower({"": 13})
    draft.open_the_batch()
    save(draft.editor, Path(sys.argv[2]), keeps_external=True)"""
IN_AN_OLD_RELEASE = """import sys, numpy, onnxruntime
numpy.savez(sys.argv[3], *onnxruntime.InferenceSession(sys.argv[1]).run(None, dict(numpy.load(sys.argv[2]))))"""
RANDOM = np.random.default_rng(7)


def outputs(model: Path, feeds: Feeds) -> np.ndarray:
    return onnxruntime.InferenceSession(model).run(None, feeds)[0]


def outputs_in(release: str, model: Path, feeds: Feeds) -> np.ndarray:
    given, got = model.with_name("in.npz"), model.with_name("out.npz")
    np.savez(given, **feeds)
    isolated = "uv", "run", "-q", "--isolated", "--no-project", "-p", "3.11"
    python = *isolated, "--with", f"onnxruntime=={release}.*", "--with", "numpy<2", "python", "-c"
    subprocess.run([*python, IN_AN_OLD_RELEASE, model, given, got], check=True)
    return np.load(got)["arr_0"]


def distance(found: np.ndarray, right: np.ndarray) -> str:
    return f"{np.linalg.norm(found - right) / np.linalg.norm(right):.1e}" if found.shape == right.shape else "shape"


def as_speech(model: Path, release: str) -> Callable[[Path], str]:
    """Kokoro turns any rounding into another phase of its wave, so it also differs from itself."""
    feeds = {
        "input_ids": RANDOM.integers(1, 150, (1, 40)),
        "style": 0.1 * RANDOM.standard_normal((1, 256), np.float32),
        "speed": np.ones(1, np.float32),
    }
    right, plain = outputs(model, feeds), onnxruntime.SessionOptions()
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    unoptimised = onnxruntime.InferenceSession(model, plain).run(None, feeds)[0]
    print("Kokoro against itself without optimisations:", distance(unoptimised, right))
    return lambda x: (
        f"{distance(outputs(x, feeds), right)}, in {release} {distance(outputs_in(release, x, feeds), right)}"
    )


def over_2_gb(folder: Path) -> Path:
    """Ten layers of 8,192 features, each with a LayerNormalization and a Gelu."""
    width, nodes, weights = 8192, [], [helper.make_tensor("scale", TensorProto.FLOAT, [8192], [1] * 8192)]
    with (folder / "large.data").open("wb") as file:
        for layer in range(10):
            weight = TensorProto(name=f"w{layer}", data_type=TensorProto.FLOAT, dims=[width, width])
            weight.data_location = TensorProto.EXTERNAL
            for key, value in {"location": "large.data", "offset": file.tell(), "length": 4 * width**2}.items():
                weight.external_data.add(key=key, value=str(value))
            file.write(RANDOM.standard_normal(width**2, np.float32).tobytes())
            weights.append(weight)
            nodes.append(helper.make_node("MatMul", [f"x{layer}", weight.name], [f"a{layer}"]))
            nodes.append(helper.make_node("LayerNormalization", [f"a{layer}", "scale"], [f"b{layer}"]))
            nodes.append(helper.make_node("Gelu", [f"b{layer}"], [f"x{layer + 1}"]))
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, width]) for name in ("x0", "x10"))
    graph = helper.make_graph(nodes, "large", [x], [y], weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10), folder / "large.onnx"
    )
    return folder / "large.onnx"


def row(name: str, model: Path, options: str, opset: int, judge: Callable[[Path], str], folder: Path) -> None:
    fixed, converted = folder / "fixed.onnx", folder / "converted.onnx"
    ours = once([ONNXSCAN, "fix", model, *options.split(), "--write", fixed])
    try:
        peer = f"{once([sys.executable, '-c', CONVERTER, model, opset, converted])}, {judge(converted)}"
    except Exception:  # The converter, or the runtime on its file.
        peer = "fails"
    print_row(name, f"`{options}`", ours, judge(fixed), peer)


def as_a_batch(model: Path, name: str, shape: tuple[int, ...]) -> Callable[[Path], str]:
    samples = RANDOM.standard_normal((5, *shape), np.float32)
    session = onnxruntime.InferenceSession(model)
    alone = np.concatenate([session.run(None, {name: sample[None]})[0] for sample in samples])
    return lambda fixed: distance(outputs(fixed, {name: samples}), alone)


if __name__ == "__main__":
    kokoro = Path(hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"))
    dinov2 = BIG / "trained/dinov2.onnx"
    print_row("Model", "Options", "`onnxscan fix`", "Error", "onnx's converter")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for release, opset in (("1.17", 20), ("1.16", 19)):
            row("Kokoro", kokoro, f"--runtime {release}", opset, as_speech(kokoro, release), folder)
        row("DINOv2-small", dinov2, "--open batch --opset 13", 13, as_a_batch(dinov2, "image", (3, 224, 224)), folder)
        large = over_2_gb(folder)
        row("2.5 GiB of weights", large, "--open batch --opset 13", 13, as_a_batch(large, "x0", (8192,)), folder)
        print("Only rewriting the last:", once([sys.executable, "-c", ONLY_REWRITING, large, folder / "bare.onnx"]))
