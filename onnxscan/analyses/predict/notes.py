"""What a reader of a prediction must know of its grounds."""

from collections.abc import Iterator

from onnx import TensorProto

from onnxscan.analyses.predict.rates import has_all_cpu_rates
from onnxscan.graph.ir import Graph
from onnxscan.ops.entry import ML
from onnxscan.targets.options import PredictionOptions


def notes_on(prediction: PredictionOptions) -> Iterator[str]:
    target = prediction.target
    if prediction.remark:
        yield prediction.remark
    if target.is_gpu:
        yield (
            "The predicted memory has not been checked on a real card. "
            "Its range is wide, to allow for CUDA's overhead and cuDNN's workspaces."
        )
    elif prediction.dtype not in (None, "float32"):
        yield f"On a CPU, onnxruntime converts {prediction.dtype} to float32, so converting the model saves nothing."
    if not target.has_rates and target.name == "cpu":
        yield "For predicted times on this CPU, run onnxscan calibrate once."
    elif not target.has_rates:
        yield f"No time is predicted, as the target {target.name} lacks bandwidth_gb_s or fp32_tflops."
    elif target.is_gpu and not target.measured:
        yield (
            "The predicted time rests on PyTorch's published times at large batches on two GeForce cards. "
            "It is unchecked for onnxruntime, for small batches and for other cards."
        )
    elif target.is_gpu:
        yield "The predicted time rests on a calibration. On a GPU, its error has not been measured."
    elif target.measured and not has_all_cpu_rates(target):
        yield "This calibration lacks some rates that are in use now. For closer times, run onnxscan calibrate again."
    elif not target.measured:
        yield "The predicted time rests on the target's peak rates alone, which is unchecked for a CPU."
    elif prediction.engine == "compiled":
        yield "The predicted time is unchecked for a compiler on a CPU. It takes the rates of onnxruntime's kernels."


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
