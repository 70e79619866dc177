"""The inputs that both sides of a proof are run on."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from onnxscan.case import Case
from onnxscan.checks.trial.budget import Budget
from onnxscan.commands.fix.sides import Feeds
from onnxscan.commands.samples import inputs_for
from onnxscan.edit.passes.batch.layout import Batch
from onnxscan.errors import UsageError
from onnxscan.graph.dtypes import BITS
from onnxscan.graph.weights import Array
from onnxscan.infer.inputs import dimension_names
from onnxscan.render.text import byte_size
from onnxscan.repair.draft import as_exported
from onnxscan.runtime.machine import free_memory
from onnxscan.sizing.hints import open_axes
from onnxscan.sizing.others import quartered, second_sizes, shrunk
from onnxscan.sizing.space import Space

_LOUDNESS = 1, 0.75, 0.05
"""The scale of each seeded sample. A quiet one shows whether its neighbours set a scale for it."""
_LEAST_SAMPLES = len(_LOUDNESS)
_COPIES_OF_AN_OUTPUT = 10


class ProofRun(NamedTuple):
    """One run of the repaired model, and the runs of the original that must give the same."""

    dims: Mapping[str, int]
    feeds: Feeds
    original_feeds: Sequence[Feeds]
    picks: Sequence[tuple[int, int]] = ()
    """For each sample of a batch, the run of the original that has it, and its place there."""
    is_needed: bool = True
    """False for a variant of ours, which is dropped if the original does not run on it."""


def cases_at_two_sizes(cases: Sequence[Case], batch: Batch | None) -> list[tuple[Case, bool]]:
    """List the user's samples or a quick size, and then another size of each dimension that takes one."""
    first = as_exported(cases[0])
    space = Space(first.prepared.inference, first.sizes)
    held = _batch_dims(first, batch)
    dims = {**space.dims, **held}
    ours = [name for name in first.sizes.assumed if name not in held]
    if held and not cases[0].sample:
        first = _at(first, dims)
        space = Space(first.prepared.inference, first.sizes)
    if ours and not cases[0].sample:
        dims = shrunk(space, ours, Budget(first.prepared, None, 1).is_quick)
        if dims == space.dims and not all(x.type.known for op in first.graph.ops for x in op.outputs):
            dims = quartered(space, ours)
    found = [(case, True) for case in cases if case.sample] or [(_at(first, dims), True)]
    if (second := {**second_sizes(space, dims), **held}) != dims:
        with suppress(UsageError):
            found.append((_at(first, second), False))
    return found


def why_too_large(case: Case, batch: Batch | None) -> str | None:
    """Tell why a comparison is too large for this machine, if it is.

    The measure of distance holds each output several times, in float64.
    """
    totals = case.evaluation.totals
    outputs = sum(x.nbytes for x in case.graph.outputs if x.type.kind == "tensor" and x.type.known and x.dtype in BITS)
    for_a_run = totals.peak_activation_bytes + _COPIES_OF_AN_OUTPUT * outputs
    needed = totals.weight_bytes + (_LEAST_SAMPLES if batch else 1) * for_a_run
    if needed > free_memory():
        return f"the comparison would take {byte_size(needed)}, which is more than this machine has free"
    return None


def _batch_dims(case: Case, batch: Batch | None) -> dict[str, int]:
    """Give the exported size to a batch that the original declares open, since it is run at that size."""
    if batch is None:
        return {}
    names = [open_axes(case.model, name).get(axis) for name, axis in batch.axes.items()]
    return dict.fromkeys(filter(None, names), batch.size)


def _at(case: Case, dims: Mapping[str, int]) -> Case:
    shapes = {name: each.dims for name, each in Space(case.prepared.inference, case.sizes).sizes_at(dims).types.items()}
    known = {name: [size or 0 for size in shape] for name, shape in shapes.items() if shape is not None}
    return Case(case.prepared, case.request._replace(inputs=known, dims=None))


def _open_dims(case: Case) -> dict[str, int]:
    return {
        name: size
        for name, size in Space(case.prepared.inference, case.sizes).dims.items()
        if name in dimension_names(case.model)[0]
    }


def plain_trials(case: Case, is_needed: bool, seed: int, signed: bool) -> Iterator[ProofRun]:
    """Yield a run on the case's inputs, and others with padded masks and each setting of the caller's flags."""
    for own, feeds, change in inputs_for([case], seed, signed):
        yield ProofRun(_open_dims(own), feeds, [feeds], is_needed=is_needed and change is None)


def batch_trials(case: Case, is_needed: bool, seed: int, signed: bool, batch: Batch) -> Iterator[ProofRun]:
    """Yield a run of several different samples, in other places than in the original's runs, then of one alone."""
    samples = _different_samples(case, batch, seed, signed)
    groups = [_joined(samples[start : start + batch.size], batch) for start in range(0, len(samples), batch.size)]
    count = len(samples) if batch.size == 1 else len(samples) - 1
    dims = {name: size for name, size in _open_dims(case).items() if name not in _batch_dims(case, batch)}
    for chosen in ([*range(1, count), 0], [len(samples) - 1]):
        picks = [divmod(number, batch.size) for number in chosen]
        feeds = _joined([samples[number] for number in chosen], batch)
        yield ProofRun({batch.name: len(chosen), **dims}, feeds, groups, picks, is_needed)


def _different_samples(case: Case, batch: Batch, seed: int, signed: bool) -> list[Feeds]:
    """Make enough different samples for at least two runs of the original. The user's come first."""
    first = case.feeds(seed, signed)
    samples = _taken_apart(first, batch) if case.sample else []
    wanted = max(len(samples), _LEAST_SAMPLES, 2 * batch.size)
    seeded = Case(case.prepared, case.request) if case.sample else case
    while len(samples) < wanted or len(samples) % batch.size:
        drawn = _taken_apart(seeded.feeds(seed + len(samples), signed), batch)[0]
        own = {
            name: _set_apart(name, drawn[name], len(samples), signed) for name in batch.axes if name not in seeded.given
        }
        samples.append({**_taken_apart(first, batch)[0], **own})
    return samples


def _set_apart(name: str, array: Array, number: int, signed: bool) -> Array:
    """Make a sample differ from the others.

    Seeded masks and lengths are the same in every sample, and noise looks alike to a model.
    """
    step = number % _LEAST_SAMPLES
    array = array.copy()
    if (
        "mask" in name.lower()
        and array.ndim > 1
        and (cut := min(step * max(1, array.shape[-1] // 4), array.shape[-1] - 1))
    ):
        array[..., -cut:] = 0
    elif re.search(r"len(gth)?s?(_|$)", name.lower()) and array.dtype.kind in "iu" and array.min() > _LEAST_SAMPLES:
        array -= step
    elif array.dtype.kind == "f" and "mask" not in name.lower():
        array = array * _LOUDNESS[step] + (0.5 if signed and step == 1 else 0)
    return array


def _taken_apart(feeds: Feeds, batch: Batch) -> list[Feeds]:
    name, axis = next(iter(batch.axes.items()))
    parts = {name: np.split(feeds[name], feeds[name].shape[axis], axis) for name, axis in batch.axes.items()}
    return [{**feeds, **{x: parts[x][number] for x in parts}} for number in range(feeds[name].shape[axis])]


def _joined(samples: Sequence[Feeds], batch: Batch) -> Feeds:
    joined = {name: np.concatenate([each[name] for each in samples], axis) for name, axis in batch.axes.items()}
    return {**samples[0], **joined}
