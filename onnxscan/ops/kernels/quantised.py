"""A model in QDQ form writes each quantised operator as a float one between dequantisers and a quantiser."""

from onnx import TensorProto

from onnxscan.graph import dtypes
from onnxscan.graph.ir import Tensor
from onnxscan.ops.entry import Kind
from onnxscan.ops.kernels.draft import Draft, Kernel

_MAY_GIVE_FLOATS = ("MatMul", "Gemm")
_COMPUTING = ("Conv", "Add", "Mul", "AveragePool", "GlobalAveragePool", "Sigmoid", "LeakyRelu", "Softmax", "Concat")
_MOVING = ("MaxPool", "Resize", "Gather", "Slice", "Expand", "Tile", "Transpose", "Where")
_VIEWS = ("Reshape", "Flatten", "Squeeze", "Unsqueeze")


def _dequantiser_of(draft: Draft, kernel: Kernel, place: int) -> Kernel | None:
    maker = draft.maker.get(kernel.reads[place]) if place < len(kernel.reads) else None
    return maker if maker and maker.kind is Kind.DEQUANTISER else None


def _read_codes(draft: Draft, kernel: Kernel, dequantiser: Kernel) -> None:
    draft.redirect(kernel, dequantiser.writes[0], dequantiser.reads)
    if not draft.is_needed(dequantiser.writes[0]):
        draft.remove(dequantiser)


def fuse_packed_weights(draft: Draft) -> None:
    """A product with weights that are quantised in blocks unpacks them as it goes."""
    for product in draft.named(*_MAY_GIVE_FLOATS):
        dequantiser = _dequantiser_of(draft, product, 1)
        if dequantiser and not draft.varying(dequantiser) and dequantiser.lead.attributes.integer("block_size", 0):
            _read_codes(draft, product, dequantiser)


def fuse_quantisers(draft: Draft, unsigned_only: bool = False) -> None:
    """On x86, the kernels take `unsigned_only` activations."""
    if not any(kernel.kind is Kind.DEQUANTISER for kernel in draft.kernels):
        return
    signed = _staying_signed(draft) if unsigned_only else set()
    for kernel in draft.named(*_MAY_GIVE_FLOATS, *_COMPUTING, *_MOVING, *_VIEWS):
        floats = [place for place, x in enumerate(kernel.reads) if x.dtype in dtypes.FLOATS and _is_operand(kernel, x)]
        dequantisers = [found for place in floats if (found := _dequantiser_of(draft, kernel, place))]
        after = _up_to_a_quantiser(draft, kernel)
        if not floats or len(dequantisers) < len(floats) or not (after or kernel.name in _MAY_GIVE_FLOATS):
            continue
        codes = {dequantiser.reads[0] for dequantiser in dequantisers} | {step.writes[0] for step in after}
        if codes & signed:
            continue
        for dequantiser in dequantisers:
            _read_codes(draft, kernel, dequantiser)
        kernel.on_integers = True
        draft.merge([kernel, *after])


def _staying_signed(draft: Draft) -> set[Tensor]:
    """onnxruntime makes signed activations unsigned, but only those that one operator reads."""
    found = set()
    for quantiser in [kernel for kernel in draft.kernels if kernel.kind is Kind.QUANTISER]:
        dequantiser = draft.only_reader(quantiser)
        if quantiser.writes[0].dtype == TensorProto.INT8 and not (dequantiser and draft.only_reader(dequantiser)):
            found.add(quantiser.writes[0])
    return found


def _is_operand(kernel: Kernel, tensor: Tensor) -> bool:
    """The scales of a Resize are floats too, but never quantised."""
    return kernel.name != "Resize" or tensor is kernel.reads[0]


def _up_to_a_quantiser(draft: Draft, kernel: Kernel) -> list[Kernel]:
    """A quantiser clips anyway, so it takes the place of a Relu or Clip before it. Empty if none follows."""
    found = [draft.only_reader(kernel)]
    if found[0] and found[0].name in ("Relu", "Clip"):
        found.append(draft.only_reader(found[0]))
    return [step for step in found if step] if found[-1] and found[-1].kind is Kind.QUANTISER else []
