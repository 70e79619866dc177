"""From what the user says of the inputs to sizes that the model takes, or to the nearest that it would."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from onnxscan.errors import UsageError
from onnxscan.graph.ir import Graph
from onnxscan.infer.given import SAMPLE_RATE, is_sample_rate
from onnxscan.infer.inference import Inference, misfit_of
from onnxscan.infer.inputs import Sizes, resolve
from onnxscan.infer.walk import refusal
from onnxscan.report.sizes import Suggestion
from onnxscan.sizing.hints import Hint, hints
from onnxscan.sizing.repair import SizeRepair, repaired, tied_to_the_batch
from onnxscan.sizing.space import Space
from onnxscan.sizing.valid import nearest
from onnxscan.support.arguments import InputValues, Request

_STRIDES = 1, 8, 14, 16, 32, 64, 128


class ChosenSizes(NamedTuple):
    sizes: Sizes
    graph: Graph
    sources: dict[str, str]
    """Where each size or value came from that is neither the user's nor a plain default."""
    suggestions: tuple[Suggestion, ...] = ()


def choose(inference: Inference, request: Request) -> ChosenSizes:
    """Choose the size of every input.

    Raises UsageError if the model does not take sizes that the user chose. Any other fault is a diagnostic.
    """
    chosen = with_defaults(inference, request)
    misfit = misfit_of(chosen.graph, tables=False)
    if misfit and chosen.sizes.chosen:
        advice = alternatives(inference, chosen.sizes, request.values)
        anyway = misfit_of(inference.attempt(resolve(inference.model, None, None)), tables=False)
        (note,) = [note for note in misfit.notes if note.code == "shape_mismatch"]
        if anyway is None or anyway.node is not misfit.node:
            if advice:
                raise UsageError(f"{advice}. {refusal(misfit)}")
            raise UsageError(f"{note.message} The model does not work with these input sizes: choose others")
        if advice:
            notes = chosen.graph.diagnostics
            notes[notes.index(note)] = replace(note, message=f"{advice}. {note.message}")
    inference.note_kept_sizes(chosen.graph, chosen.sizes)
    return chosen


def with_defaults(inference: Inference, request: Request) -> ChosenSizes:
    """Fill in the sizes that the user left open.

    A default that the model takes stays, unless the model states the size of its images.
    """
    chosen = _with_sizes_repaired(inference, request)
    rates = [name for name in inference.model.inputs if is_sample_rate(name) and name not in (request.values or {})]
    if rates and any(op.failed for op in chosen.graph.ops):  # Each rate may have a branch that takes other lengths.
        values = {**(request.values or {}), **dict.fromkeys(rates, SAMPLE_RATE)}
        with_rate = _with_sizes_repaired(inference, request._replace(values=values))
        if misfit_of(with_rate.graph) is None:
            return with_rate._replace(sources=with_rate.sources | dict.fromkeys(rates, "the usual sample rate"))
    return chosen


def _with_sizes_repaired(inference: Inference, request: Request) -> ChosenSizes:
    model = inference.model
    sizes = resolve(model, *request)
    graph = inference.graph_at(sizes)
    if not sizes.assumed:
        return ChosenSizes(sizes, graph, {})
    space = Space(inference, sizes)
    found = hints(model, sizes.assumed)
    assumed = [name for name in sizes.assumed if name in space.dims]
    repair = _repair(space, assumed, found, request) if misfit_of(graph) else SizeRepair()
    if repair.dims:
        space = Space(inference, resolve(model, *request, repair.dims))
    if repair.dims or not misfit_of(graph):
        tied = tied_to_the_batch(space, assumed)
        repair = SizeRepair(repair.dims | tied.dims, repair.sources | tied.sources)
    offered: list[Suggestion] = []
    for hint in _first_stated(found):
        now = sizes.assumed | repair.dims
        if all(now[name] == size for name, size in hint.dims.items()):
            continue
        if hint.is_the_models_own:
            repair = _at_its_own_size(space, assumed, repair, hint) or repair
        elif space.trial(repair.dims | hint.dims).fits:
            offered.append(Suggestion(dims=hint.dims, source=hint.source))
    if repair.dims:
        sizes = resolve(model, *request, repair.dims)
        graph = inference.graph_at(sizes)
    return ChosenSizes(sizes, graph, repair.sources, tuple(offered))


def _at_its_own_size(space: Space, assumed: list[str], repair: SizeRepair, hint: Hint) -> SizeRepair | None:
    """Try the image size that the model states.

    A preprocessor pads an image to the stride of the model, so a size that does not fit is rounded up.
    """
    others = [name for name in assumed if name not in hint.dims]
    for stride in _STRIDES:
        dims = {name: -(-size // stride) * stride for name, size in hint.dims.items()}
        padded = hint if dims == hint.dims else Hint(dims, f"{hint.source}, rounded up")
        if found := repaired(space, others, [], repair.plus(padded), search=False):
            return found
    return None


def _first_stated(found: list[Hint]) -> Iterator[Hint]:
    """Yield, for each dimension, the most trusted hint that states it."""
    settled: set[str] = set()
    for hint in found:
        if hint.is_stated and settled.isdisjoint(hint.dims):
            settled.update(hint.dims)
            yield hint


def _repair(space: Space, assumed: list[str], found: list[Hint], request: Request) -> SizeRepair:
    """Change assumed sizes so that the model takes them.

    What the defaults need by themselves comes first, so that it holds even where the user's size does not fit.
    """
    start = SizeRepair()
    if request.inputs or request.dims:
        usual = _with_sizes_repaired(space.inference, Request(values=request.values))
        sources = {name: source for name, source in usual.sources.items() if name in assumed}
        start = SizeRepair({name: usual.sizes.assumed[name] for name in sources}, sources)
        if misfit_of(usual.graph) is None:
            return repaired(space, assumed, found, start, search=False) or start
    return repaired(space, assumed, found, start) or start


def alternatives(inference: Inference, sizes: Sizes, values: InputValues | None) -> str:
    """Advise other sizes, as in "depth 100 does not fit; 96 and 104 do".

    The text is empty if no single dimension is at fault.
    """
    usual = with_defaults(inference, Request(values=values))
    if misfit_of(usual.graph):
        return ""
    space, asked = Space(inference, usual.sizes), Space(inference, sizes)
    known = {**fixed_axes(usual.sizes), **space.dims}
    changed = {name: size for name, size in asked.dims.items() if known.get(name, size) != size}
    clauses = []
    mended = dict(changed)
    for name, size in changed.items():
        if not space.along([name])(size):
            others = nearest(space.along([name]), size, known[name])
            if not others:
                return ""
            mended[name] = others[0]
            clauses.append(f"{name} {size} does not fit; {fitting(others)}")
    return ". ".join(clauses) if space.trial(mended).fits else ""


def fitting(sizes: list[int]) -> str:
    return f"{sizes[0]} and {sizes[1]} do" if len(sizes) > 1 else f"{sizes[0]} is the nearest that does"


def fixed_axes(sizes: Sizes) -> dict[str, int]:
    """Give the size of every axis, under a name such as `x[0]`."""
    return {
        f"{name}[{axis}]": size
        for name, tensor_type in sizes.types.items()
        for axis, size in enumerate(tensor_type.dims or ())
        if size is not None
    }
