"""What no back end models."""

from collections.abc import Iterator

from onnx import TensorProto

from onnxscan.graph.ir import Graph
from onnxscan.ops.entry import ML


def gaps_in(graph: Graph) -> Iterator[str]:
    """Why the predictions are only lower bounds, although all is counted."""
    if any(note.code == "worst_case_branch" for note in graph.diagnostics):
        yield (
            "The predictions are lower bounds, since a branch that is not counted may take more. "
            "In a scan, --value can settle which is taken."
        )
    has_text = any(tensor.dtype == TensorProto.STRING for tensor in (*graph.inputs, *graph.outputs))
    if has_text or graph.ops_where(lambda node: node.key.startswith(ML)):
        yield (
            "The predictions are lower bounds, since onnxruntime's time and memory for text and for the operators "
            "of classical machine learning are not modelled. Use --measure."
        )
