"""onnxruntime's own quantiser, and the time of its files. It is the only worker that loads onnx."""

import logging
import statistics
from collections.abc import Iterator
from functools import partial
from typing import Any

import onnx
from onnxruntime import quantization

from onnxscan.runtime.provider import Context
from onnxscan.runtime.tasks import Quantising, Race
from onnxscan.runtime.worker import session

_TURNS, _TURN_SECONDS = 5, 0.05


class _Samples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, samples: Iterator[dict[str, Any]]) -> None:
        self._samples = samples

    def get_next(self) -> dict[str, Any] | None:
        return next(self._samples, None)


def quantise(job: Quantising, context: Context) -> list[str]:
    """Quantise a model, and name the nodes that still read floats as they were, or that were not reached."""
    logging.disable(logging.WARNING)
    options: dict[str, Any] = {
        "per_channel": job["per_channel"],
        "weight_type": quantization.QuantType.QInt8,
        "op_types_to_quantize": job["operators"],
        "use_external_data_format": job["is_large"],
    }
    if job["form"] == "dynamic":
        names = [*job["nodes"], *(f"{name}_MatMul" for name in job["nodes"])]  # It first splits each Gemm.
        extra = {"EnableSubgraph": True}
        options["op_types_to_quantize"] = [*job["operators"], "MatMul"]
        quantization.quantize_dynamic(
            job["model"], job["result"], nodes_to_quantize=names, extra_options=extra, **options
        )
    else:
        samples = _Samples(session.feeds({"model": job["model"], "feeds": each}) for each in job["samples"])
        options |= _for_static(job["is_for_a_gpu"])
        quantization.quantize_static(job["model"], job["result"], samples, nodes_to_quantize=job["nodes"], **options)
    return list(_in_floats(onnx.load(job["result"], load_external_data=False).graph))


def _for_static(is_for_a_gpu: bool) -> dict[str, Any]:
    """Give the options of the static form, in which a matmul's result stays a float.

    CUDA takes no bias of integers, and TensorRT wants symmetric codes.
    """
    extra = {"OpTypesToExcludeOutputQuantization": ["MatMul", "Gemm"]}
    if is_for_a_gpu:
        return {"extra_options": {**extra, "QuantizeBias": False, "ActivationSymmetric": True}}
    return {"extra_options": extra, "activation_type": quantization.QuantType.QUInt8}


def _in_floats(graph: onnx.GraphProto) -> Iterator[str]:
    dequantised = {node.output[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    for node in graph.node:
        if not dequantised.issuperset(node.input[:2]):
            yield from (node.name, node.name.removesuffix("_MatMul"))
        for attribute in node.attribute:
            yield from _in_floats(attribute.g)


def race(job: Race, context: Context) -> list[float]:
    """Time a run of each model, in seconds. They take turns, so that a busy moment favours none."""
    feeds = session.feeds({"model": job["models"][0], "feeds": job["feeds"]})
    chosen = session.options()
    chosen.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Or each would slow the next.
    runs = [partial(session.start({"model": x}, context.provider, chosen).run, None, feeds) for x in job["models"]]
    turns = [[min(session.times_of(run, _TURN_SECONDS)) for run in runs] for _ in range(_TURNS)]
    return [statistics.median(times) for times in zip(*turns, strict=True)]
