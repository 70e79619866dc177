"""A model in QDQ form writes each quantised operator as a float one between dequantisers and a quantiser."""

from onnx import TensorProto

from onnxscan.backends.kernels.fused_graph import FusedGraph, Kernel
from onnxscan.graph import dtypes
from onnxscan.graph.ir import Tensor
from onnxscan.ops.entry import Kind

_MAY_GIVE_FLOATS = ("MatMul", "Gemm")
_COMPUTING = ("Conv", "Add", "Mul", "AveragePool", "GlobalAveragePool", "Sigmoid", "LeakyRelu", "Softmax", "Concat")
_MOVING = ("MaxPool", "Resize", "Gather", "Slice", "Expand", "Tile", "Transpose", "Where")
_VIEWS = ("Reshape", "Flatten", "Squeeze", "Unsqueeze")


def _dequantiser_of(fused: FusedGraph, kernel: Kernel, place: int) -> Kernel | None:
    maker = fused.maker.get(kernel.reads[place]) if place < len(kernel.reads) else None
    return maker if maker and maker.kind is Kind.DEQUANTISER and maker.device is kernel.device else None


def _read_codes(fused: FusedGraph, kernel: Kernel, dequantiser: Kernel) -> None:
    fused.redirect(kernel, dequantiser.writes[0], dequantiser.reads)
    if not fused.is_needed(dequantiser.writes[0]):
        fused.remove(dequantiser)


def fuse_packed_weights(fused: FusedGraph) -> None:
    """A matmul with weights that are quantised in blocks unpacks them as it goes."""
    for matmul in fused.named(*_MAY_GIVE_FLOATS):
        dequantiser = _dequantiser_of(fused, matmul, 1)
        if dequantiser and not fused.varying(dequantiser) and dequantiser.lead.attributes.integer("block_size", 0):
            _read_codes(fused, matmul, dequantiser)


def fuse_quantisers(fused: FusedGraph, unsigned_only: bool = False) -> None:
    """On x86, the kernels take `unsigned_only` activations."""
    if not any(kernel.kind is Kind.DEQUANTISER for kernel in fused.kernels):
        return
    signed = _staying_signed(fused) if unsigned_only else set()
    for kernel in fused.named(*_MAY_GIVE_FLOATS, *_COMPUTING, *_MOVING, *_VIEWS):
        floats = [place for place, x in enumerate(kernel.reads) if x.dtype in dtypes.FLOATS and _is_operand(kernel, x)]
        dequantisers = [found for place in floats if (found := _dequantiser_of(fused, kernel, place))]
        after = _up_to_a_quantiser(fused, kernel)
        if not floats or len(dequantisers) < len(floats) or not (after or kernel.name in _MAY_GIVE_FLOATS):
            continue
        codes = {dequantiser.reads[0] for dequantiser in dequantisers} | {step.writes[0] for step in after}
        if codes & signed:
            continue
        for dequantiser in dequantisers:
            _read_codes(fused, kernel, dequantiser)
        kernel.on_integers = True
        fused.merge([kernel, *after])


def _staying_signed(fused: FusedGraph) -> set[Tensor]:
    """onnxruntime makes signed activations unsigned, but only those that one operator reads."""
    found = set()
    for quantiser in [kernel for kernel in fused.kernels if kernel.kind is Kind.QUANTISER]:
        dequantiser = fused.only_reader(quantiser)
        if quantiser.writes[0].dtype == TensorProto.INT8 and not (dequantiser and fused.only_reader(dequantiser)):
            found.add(quantiser.writes[0])
    return found


def _is_operand(kernel: Kernel, tensor: Tensor) -> bool:
    """The scales of a Resize are floats too, but never quantised."""
    return kernel.name != "Resize" or tensor is kernel.reads[0]


def _up_to_a_quantiser(fused: FusedGraph, kernel: Kernel) -> list[Kernel]:
    """A quantiser clips anyway, so it takes the place of a Relu or Clip before it. Empty if none follows."""
    found = [fused.only_reader(kernel)]
    if found[0] and found[0].name in ("Relu", "Clip"):
        found.append(fused.only_reader(found[0]))
    return [step for step in found if step] if found[-1] and found[-1].kind is Kind.QUANTISER else []
