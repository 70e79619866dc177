"""One figure for how far a variant's outputs are from those of the model that it stands for."""

import math

from onnxscan.commands.compare.arrays import match
from onnxscan.commands.compare.run import feed
from onnxscan.commands.compare.sides import OnnxSide, onnx_side
from onnxscan.commands.compare.variants import other_inputs
from onnxscan.runtime.device import Device
from onnxscan.runtime.distance import Distance, Reference, distance_from, references_in, why_nothing_is_shown, worst_of
from onnxscan.support.arguments import Request, Sample, Source


def output_distance(
    variant: Source, original: Source, request: Request, sample: Sample | None, device: Device
) -> Distance:
    """That of the worst output. It is infinite, with a reason, where they cannot be set against each other."""
    with onnx_side(variant, device) as ours, onnx_side(original, device) as theirs:
        ours.label, theirs.label = "this model", "the other"
        feed(ours, theirs, request, sample)
        runs = [_run(ours, theirs), *(_run(ours, theirs) for _ in other_inputs(ours, theirs))]
        distance = worst_of(distance for _, distance in runs)
        if reason := why_nothing_is_shown([references for references, _ in runs], theirs.graph):
            return Distance(math.inf, f"{reason} on these inputs. Give a --sample on which it is not")
        return distance


def _run(ours: OnnxSide, theirs: OnnxSide) -> tuple[dict[str, Reference], Distance]:
    found, references = ours.run(), references_in(theirs.run(), is_narrow=bool(ours.narrow_type or theirs.narrow_type))
    pairs = match(list(found), list(references))
    return references, distance_from(
        references, {x.other_name: found[x.name] for x in pairs if x.name and x.other_name}
    )
