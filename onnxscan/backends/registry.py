"""The back ends, by the name of their engine and the kind of their target."""

from onnxscan.backends.backend import Backend
from onnxscan.backends.compiled import CompiledOnCpu, CompiledOnGpu
from onnxscan.backends.onnxruntime.cpu import OnnxruntimeOnCpu
from onnxscan.backends.onnxruntime.cuda import OnnxruntimeOnCuda
from onnxscan.backends.tensorrt import TensorRt

DEFAULT_ENGINE = "onnxruntime"

BACKENDS: dict[tuple[str, str], type[Backend]] = {
    ("onnxruntime", "cpu"): OnnxruntimeOnCpu,
    ("onnxruntime", "gpu"): OnnxruntimeOnCuda,
    ("compiled", "cpu"): CompiledOnCpu,
    ("compiled", "gpu"): CompiledOnGpu,
    ("tensorrt", "gpu"): TensorRt,
}
