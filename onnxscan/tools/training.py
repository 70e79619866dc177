"""The FLOPs of a training run, from checkpoints and the samples seen with each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path

from onnxscan.errors import ModelError
from onnxscan.graph.model import Model
from onnxscan.graph.opening import open_model
from onnxscan.infer.given import InputValues
from onnxscan.infer.inputs import InputShapes, batch_size
from onnxscan.report import Diagnostic, Report
from onnxscan.report.training import Checkpoint, ModuleFlops, TrainingCost, TrainingFlops, TrainingTotals
from onnxscan.scanning.pipeline import Options, analyse, asked_for


def training_cost(
    schedule: Sequence[tuple[Path, int]],
    inputs: InputShapes | None,
    dims: Mapping[str, int] | None,
    values: InputValues | None,
    convention: str,
    backward_factor: Fraction,
    batch: int | None,
) -> TrainingCost:
    """`batch` is the number of samples in one forward pass as it is scanned."""
    checkpoints: list[Checkpoint] = []
    assumed: dict[str, int] = {}
    diagnostics: list[Diagnostic] = []
    sparse: dict[str, Fraction] = defaultdict(Fraction)
    dense: dict[str, Fraction] = defaultdict(Fraction)
    for path, samples in schedule:
        model = open_model(path)
        report = analyse(model, inputs, dims, Options(asked_for(sparsity=True), convention, values=values)).report
        if report.totals.zeroed_params is None:
            raise ModelError(f"the sparse cost of {path} is unknown. {_why_unknown(model, report)}")
        per_pass = batch or batch_size(model, report.inputs)
        passes = (1 + backward_factor) * Fraction(samples, per_pass)
        for module in report.modules:
            if module.flops is not None:
                sparse[module.path] += passes * (module.sparse_flops or 0)
                dense[module.path] += passes * module.flops
        own = _flops(passes * (report.totals.sparse_flops or 0), passes * report.totals.flops)
        checkpoints.append(
            Checkpoint(
                path=str(path),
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
        complete=all(checkpoint.complete for checkpoint in checkpoints),
        totals=TrainingTotals(samples=sum(count for _, count in schedule), **vars(_flops(sparse[""], dense[""]))),
        checkpoints=checkpoints,
        modules=modules,
        diagnostics=list(dict.fromkeys(diagnostics)),
    )


def _why_unknown(model: Model, report: Report) -> str:
    if model.why_weights_are_missing:
        return f"The weights cannot be read: {model.why_weights_are_missing}."
    causes = (note.message for note in report.diagnostics if note.code in ("unknown_sparsity", "weights_as_inputs"))
    return next(causes, "Some weight is not in the file.")


def _flops(sparse: Fraction, dense: Fraction) -> TrainingFlops:
    return TrainingFlops(flops=round(sparse), dense_flops=round(dense), ratio=float(sparse / dense) if dense else None)
