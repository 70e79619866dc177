"""The FLOPs of a training run, from checkpoints and the samples seen with each."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any, TypeAlias

from onnxscan.case import Case, opened
from onnxscan.errors import ModelError, UsageError
from onnxscan.findings import Finding
from onnxscan.graph.model import Model
from onnxscan.graph.opening import open_model
from onnxscan.infer.inputs import batch_size, whole_number
from onnxscan.report import Report
from onnxscan.report.training import Checkpoint, ModuleFlops, TrainingCost, TrainingFlops, TrainingTotals
from onnxscan.scanning.pipeline import Options, analyse
from onnxscan.support.arguments import FilePath, InputShapes, InputValues, Request, Source, label_of, public
from onnxscan.support.notation import parse_count
from onnxscan.support.outputs import would_replace_a_file

_MOST_BACKWARD = 1000

Schedule: TypeAlias = Mapping[FilePath, int | str] | Iterable[str | tuple[Source, int | str]]
"""Each checkpoint with its number of samples: as pairs, as a dict, or as texts such as `epoch0.onnx:1.28M`."""


@public
def training_cost(
    checkpoints: Schedule,
    inputs: InputShapes | None = None,
    dims: Mapping[str, int] | None = None,
    *,
    values: InputValues | None = None,
    convention: str = "standard",
    backward_factor: float = 2,
    batch: int | None = None,
) -> TrainingCost:
    """Sum the FLOPs of training, with each checkpoint standing for so many samples.

    A backward pass costs `backward_factor` forward passes. `batch` is the number of samples in one forward pass as it
    is scanned, if that is not the size of the input's batch axis.
    """
    if not 0 <= backward_factor <= _MOST_BACKWARD:
        raise UsageError(f"the backward factor must be a number from 0 to {_MOST_BACKWARD:,}, not {backward_factor}")
    if batch is not None and whole_number(batch, "the batch") < 1:
        raise UsageError("the batch must be at least 1")
    schedule = _schedule(checkpoints)
    if would_replace_a_file():  # An output on a later checkpoint is refused before the first one is counted.
        for source, _ in schedule[1:]:
            open_model(source)
    rows: list[Checkpoint] = []
    assumed: dict[str, int] = {}
    diagnostics: list[Finding] = []
    sparse: dict[str, Fraction] = defaultdict(Fraction)
    dense: dict[str, Fraction] = defaultdict(Fraction)
    for source, samples in schedule:
        with opened(source, needs_weights=True) as prepared:
            case = Case(prepared, Request(inputs, dims, values))
            report = analyse(case, Options(("sparsity",), convention)).report
        model, path = case.model, label_of(source)
        if report.totals.zeroed_params is None:
            raise ModelError(f"the sparse cost of {path} is unknown. {_why_unknown(model, report)}")
        per_pass = batch or batch_size(model, report.inputs)
        passes = (1 + Fraction(str(backward_factor))) * Fraction(samples, per_pass)
        for module in report.modules:
            if module.flops is not None:
                sparse[module.path] += passes * (module.sparse_flops or 0)
                dense[module.path] += passes * module.flops
        own = _flops(passes * (report.totals.sparse_flops or 0), passes * report.totals.flops)
        rows.append(
            Checkpoint(
                path=path,
                samples=samples,
                batch=per_pass,
                sparsity=report.totals.sparsity,
                complete=report.complete,
                **vars(own),
            )
        )
        assumed |= report.assumed_dims
        diagnostics += report.diagnostics
    modules = [
        ModuleFlops(path=path, depth=path.count(".") + 1 if path else 0, **vars(_flops(sparse[path], dense[path])))
        for path in dense
    ]
    return TrainingCost(
        convention=convention,
        backward_factor=float(backward_factor),
        assumed_dims=assumed,
        complete=all(checkpoint.complete for checkpoint in rows),
        totals=TrainingTotals(samples=sum(count for _, count in schedule), **vars(_flops(sparse[""], dense[""]))),
        checkpoints=rows,
        modules=modules,
        diagnostics=list(dict.fromkeys(diagnostics)),
    )


def _schedule(checkpoints: Schedule) -> list[tuple[Source, int]]:
    stages: Any = checkpoints.items() if isinstance(checkpoints, Mapping) else checkpoints
    if isinstance(stages, str) or not isinstance(stages, Iterable):
        stages = [stages]
    if schedule := list(map(_stage, stages)):
        return schedule
    raise UsageError("name at least one checkpoint")


def _stage(given: object) -> tuple[Source, int]:
    pair: Any = given.rpartition(":")[::2] if isinstance(given, str) else given
    if not isinstance(pair, tuple | list) or len(pair) != 2 or not pair[0]:
        raise UsageError(f"{label_of(given)} has no number of samples. Write it as {label_of(given)}:1.28M")
    return pair[0], parse_count(pair[1], f"the samples of {label_of(pair[0])}")


def _why_unknown(model: Model, report: Report) -> str:
    if model.why_weights_are_missing:
        return f"The weights cannot be read: {model.why_weights_are_missing}."
    causes = (note.message for note in report.diagnostics if note.code in ("unknown_sparsity", "weights_as_inputs"))
    return next(causes, "Some weight is not in the file.")


def _flops(sparse: Fraction, dense: Fraction) -> TrainingFlops:
    return TrainingFlops(flops=round(sparse), dense_flops=round(dense), ratio=float(sparse / dense) if dense else None)
