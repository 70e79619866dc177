"""One figure for how far a variant's outputs are from those of the model that it stands for."""

from onnxscan.commands.compare.arrays import match
from onnxscan.commands.compare.run import feed
from onnxscan.commands.compare.sides import onnx_side
from onnxscan.runtime.device import Device
from onnxscan.runtime.distance import worst_error
from onnxscan.support.arguments import Request, Sample, Source


def output_error(variant: Source, original: Source, request: Request, sample: Sample | None, device: Device) -> float:
    """The relative L2 distance of the worst output. Infinite if one is missing or is not finite."""
    with onnx_side(variant, device) as ours, onnx_side(original, device) as theirs:
        ours.label, theirs.label = "this model", "the other"
        feed(ours, theirs, request, sample)
        found, expected = ours.run(), theirs.run()
        pairs = match(list(found), list(expected))
        return worst_error({x.other_name: found[x.name] for x in pairs if x.name and x.other_name}, expected)
